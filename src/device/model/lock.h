// The one lock over the whole device model.
//
// A call takes it in run_call and releases it only to wait. The executor holds it between slices of work, not during
// them.
#pragma once

#include <mutex>

namespace wg::device {

/// A mutex that knows whether the calling thread holds it, which a fault handler must.
class DeviceLock {
 public:
  void lock();
  void unlock();
  static bool held();

 private:
  std::mutex mutex_;
};

DeviceLock& device_lock();

/// Releases the lock for a scope.
class Unlocked {
 public:
  Unlocked() { device_lock().unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { device_lock().lock(); }
};

}  // namespace wg::device
