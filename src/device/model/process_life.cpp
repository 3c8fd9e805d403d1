#include "device/model/process_life.h"

#include <unistd.h>

#include <atomic>
#include <mutex>

namespace wg::device {
namespace {

constinit std::mutex start_mutex;
thread_local int start_depth = 0;

std::atomic<bool> running = false, forked = false, exiting = false;
thread_local bool exits_here = false;

}  // namespace

StartLock::StartLock() {
  if (start_depth++ == 0) start_mutex.lock();
}

StartLock::~StartLock() {
  if (--start_depth == 0) start_mutex.unlock();
}

bool is_running() { return running; }
bool is_forked_child() { return forked; }
void mark_running() { running = true; }

void mark_forked_child() {
  running = false;
  forked = true;
}

void begin_exit() { exiting = exits_here = true; }

void stay_out_of_exit() {
  while (exiting.load(std::memory_order_relaxed) && !exits_here) pause();
}

}  // namespace wg::device
