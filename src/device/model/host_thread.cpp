#include "device/model/host_thread.h"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "device/model/lock.h"
#include "device/model/process_life.h"

namespace wg::device {
namespace {

thread_local HostThread* this_thread = nullptr;
std::atomic<int> host_threads = 0;
std::atomic<uint64_t> rounds_of_errors = 0;

}  // namespace

Status& HostThread::last_error() {
  if (const uint64_t round = rounds_of_errors; std::exchange(error_round, round) != round) error = Status::kSuccess;
  return error;
}

void HostThread::forget_last_errors() { ++rounds_of_errors; }

int HostThread::count() { return host_threads; }

HostThread& HostThread::current() {
  if (this_thread != nullptr) return *this_thread;
  // A key's destructor runs after those of thread_local objects, and not at all for the thread that calls exit.
  static const pthread_key_t key = [] {
    pthread_key_t made = 0;
    pthread_key_create(&made, [](void* thread) {
      this_thread = nullptr;
      if (!is_running()) return;
      const std::scoped_lock lock(device_lock());
      delete static_cast<HostThread*>(thread);
    });
    return made;
  }();
  this_thread = new HostThread{.number = ++host_threads};
  pthread_setspecific(key, this_thread);
  return *this_thread;
}

}  // namespace wg::device
