#include "engine/run/worker_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <thread>

#include "support/error.h"
#include "support/resource_limits.h"
#include "support/thread.h"

namespace wg::engine {
namespace {

// Each worker has shadows and resident blocks of its own, so many more workers than cores only cost memory.
constexpr size_t kMostWorkersForACore = 16;
// A thread's stack and malloc arena take 72 MiB of address space, which the program has more need of.
constexpr uint64_t kAddressSpaceForAWorker = uint64_t{256} << 20;

size_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return static_cast<size_t>(CPU_COUNT(&cores));
  return std::max(std::thread::hardware_concurrency(), 1U);
}

size_t workers_for(int jobs) {
  const size_t cores = usable_cores();
  const size_t wanted = jobs > 0 ? std::min(static_cast<size_t>(jobs), kMostWorkersForACore * cores) : cores;
  return std::clamp<size_t>(memory_limit().value_or(UINT64_MAX) / kAddressSpaceForAWorker, 1, wanted);
}

}  // namespace

WorkerPool::WorkerPool(int jobs) : size_(workers_for(jobs)) {}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  started_.notify_all();
  for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
}

size_t WorkerPool::prepare(size_t count) {
  threads_.reserve(count - 1);
  try {
    while (threads_.size() + 1 < count) {
      threads_.push_back(
          start_thread("warpgrind", [this, index = threads_.size() + 1, seen = round_] { serve(index, seen); }));
    }
  } catch (const Unsupported&) {
    count = size_ = threads_.size() + 1;
  }
  return count;
}

void WorkerPool::run(size_t count, const std::function<void(size_t)>& job) {
  if (count == 1) return job(0);
  std::unique_lock lock(mutex_);
  job_ = &job;
  count_ = count;
  running_ = count - 1;
  ++round_;
  lock.unlock();
  started_.notify_all();
  job(0);
  lock.lock();
  finished_.wait(lock, [&] { return running_ == 0; });
}

void WorkerPool::serve(size_t index, uint64_t seen) {
  std::unique_lock lock(mutex_);
  while (true) {
    started_.wait(lock, [&] { return closing_ || round_ != seen; });
    if (closing_) return;
    seen = round_;
    if (index >= count_) continue;
    lock.unlock();
    (*job_)(index);
    lock.lock();
    if (--running_ == 0) finished_.notify_one();
  }
}

}  // namespace wg::engine
