#include "device/queue/other_threads.h"

#include <unistd.h>

#include <chrono>
#include <thread>
#include <vector>

#include "device/model/lock.h"
#include "device/model/run.h"
#include "device/model/stream.h"
#include "device/queue/blocked_threads.h"
#include "device/queue/executor.h"
#include "support/thread.h"

namespace wg::device {
namespace {

using namespace std::chrono_literals;
using HoldClock = std::chrono::steady_clock;

// Threads mostly repeat what they do, so their first waits tell as much as all would.
constexpr int kMostHoldsOfAThread = 8;
// A thread that polls a flag looks like one that is on its way, and uses up these times.
constexpr auto kHoldingInAll = 1s;
constexpr auto kHoldingForBusyThreads = 150ms;
constexpr auto kHoldStep = 500us;
constexpr int kStillStepsToEnd = 3;  // a thread may block for a moment on a lock

// These need the device lock.
HoldClock::duration time_held{};
std::vector<pid_t> held_threads;

}  // namespace

void let_other_threads_overtake(Call& call, const check::StreamClock& clock, const Context& context) {
  if (!run_options().checks.stream || run_options().on_gpu) return;
  if (time_held >= kHoldingInAll || call.thread.times_held >= kMostHoldsOfAThread) return;
  // Threads that share the default stream are ordered by it.
  if (executor().host_clock().covers(clock) || context.legacy_stream->clock.covers(clock)) return;
  ++call.thread.times_held;
  held_threads.push_back(system_thread_id());
  HoldClock::time_point busy_since = HoldClock::now();
  for (int still_steps = 0; still_steps < kStillStepsToEnd && time_held < kHoldingInAll;) {
    const HoldClock::time_point step = HoldClock::now();
    const std::vector<pid_t> held = held_threads;
    ProgramThreads others;
    {
      const Unlocked unlocked;
      others = program_threads(held);
      if (others.count != 0) std::this_thread::sleep_for(kHoldStep);
    }
    time_held += HoldClock::now() - step;
    if (others.count == 0 || executor().host_clock().covers(clock)) break;
    // A thread that wakes from a long sleep still needs time to get a core and make its call.
    if (others.sleeping != 0) busy_since = HoldClock::now();
    const bool moving = others.sleeping != 0 || (others.busy != 0 && step - busy_since < kHoldingForBusyThreads);
    still_steps = moving ? 0 : still_steps + 1;
  }
  std::erase(held_threads, system_thread_id());
}

}  // namespace wg::device
