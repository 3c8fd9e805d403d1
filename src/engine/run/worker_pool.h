#pragma once

#include <pthread.h>

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

namespace wg::engine {

class WorkerPool {
 public:
  /// 0 is one for each core that the process may use. There are fewer if the cores or `ulimit -v` cannot bear them.
  explicit WorkerPool(int jobs);
  ~WorkerPool();

  /// Counts the calling thread.
  size_t size() const { return size_; }
  /// Starts the threads for `count` jobs, and returns how many jobs can run. If Linux refuses a thread, the pool makes
  /// do with those that it has.
  size_t prepare(size_t count);
  /// Calls `job(0)` here and `job(1)` to `job(count - 1)` on the pool's threads, and waits for all. `job` must not
  /// throw, and `count` must have been prepared.
  void run(size_t count, const std::function<void(size_t)>& job);

 private:
  void serve(size_t index, uint64_t seen);

  size_t size_;
  std::vector<pthread_t> threads_;
  std::mutex mutex_;
  std::condition_variable started_, finished_;
  const std::function<void(size_t)>* job_ = nullptr;
  size_t count_ = 0, running_ = 0;
  uint64_t round_ = 0;
  bool closing_ = false;
};

}  // namespace wg::engine
