#include "device/process_life.h"

#include <unistd.h>

#include <atomic>
#include <mutex>

namespace wg::device {
namespace {

constinit std::mutex start_mutex;
thread_local int start_depth = 0;

std::atomic<bool> exiting = false;
thread_local bool exits_here = false;

}  // namespace

StartLock::StartLock() {
  if (start_depth++ == 0) start_mutex.lock();
}

StartLock::~StartLock() {
  if (--start_depth == 0) start_mutex.unlock();
}

void begin_exit() { exiting = exits_here = true; }

void stay_out_of_exit() {
  while (exiting.load(std::memory_order_relaxed) && !exits_here) pause();
}

}  // namespace wg::device
