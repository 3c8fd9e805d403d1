#include "gpu/worker.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include "device/model/run.h"
#include "support/thread.h"

namespace wg::gpu {

void Worker::add(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (!has_thread_) pthread_detach(start_thread("wg-deep-checks", [this] { serve(); }));
  has_thread_ = true;
  tasks_.push_back(std::move(task));
  changed_.notify_all();
}

size_t Worker::tasks() const {
  const std::scoped_lock lock(mutex_);
  return tasks_.size();
}

bool Worker::wait(std::chrono::steady_clock::duration patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [this] { return tasks_.empty(); });
}

void Worker::serve() {
  constexpr int kNiceness = 10;  // the engine's threads inherit it
  setpriority(PRIO_PROCESS, system_thread_id(), kNiceness);
  for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
    changed_.wait(lock, [this] { return !tasks_.empty(); });
    std::function<void()> task = std::move(tasks_.front());
    lock.unlock();
    try {
      std::exchange(task, {})();
    } catch (const std::exception& error) {
      device::run_sink().skipped(fmt::format("internal error of warpgrind in a deep check: {}", error.what()));
    }
    lock.lock();
    tasks_.pop_front();
  }
}

}  // namespace wg::gpu
