// A thread that does one thing after another, on cores that the program leaves idle.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace wg::gpu {

/// Thread-safe, and never destroyed.
class Worker {
 public:
  void add(std::function<void()> task);
  /// Those that have not ended.
  size_t tasks() const;
  /// Returns whether all have ended in that time.
  bool wait(std::chrono::steady_clock::duration patience);

 private:
  void serve();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;  // the first is under way
  bool has_thread_ = false;
};

}  // namespace wg::gpu
