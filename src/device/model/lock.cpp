#include "device/model/lock.h"

#include <thread>

namespace wg::device {
namespace {

constinit DeviceLock the_lock;
thread_local bool holds_lock = false;

}  // namespace

DeviceLock& device_lock() { return the_lock; }

void DeviceLock::lock() {
  // It is mostly held for a few microseconds, and sleeping costs both threads more than that.
  constexpr int kTries = 40;
  int tries = 0;
  while (tries < kTries && !mutex_.try_lock()) {
    std::this_thread::yield();
    ++tries;
  }
  if (tries == kTries) mutex_.lock();
  holds_lock = true;
}

void DeviceLock::unlock() {
  holds_lock = false;
  mutex_.unlock();
}

bool DeviceLock::held() { return holds_lock; }

}  // namespace wg::device
