// Letting work on the engine come to an end: between the phases of a test, and before Python shuts down.
#include <chrono>
#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

#include "device/memory/details.h"
#include "device/model/devices.h"
#include "device/model/host_thread.h"
#include "device/model/lock.h"
#include "device/model/process_life.h"
#include "device/model/status.h"
#include "device/queue/blocked_threads.h"
#include "device/queue/executor.h"
#include "preload/hook.h"

namespace wg::preload {
namespace {

using device::Status;

/// Lifts the sticky errors, and keeps the memory and modules that a reset would take from later tests.
bool recover() {
  bool any = false;
  for (const auto& context : device::all_contexts()) {
    if (std::exchange(context->failure, Status::kSuccess) != Status::kSuccess) any = true;
    context->failure_noticed = false;
  }
  if (!any) return false;
  // Frees have been failing, through no fault of the program's.
  const memory::AddressSpace::Hold hold(device::address_space());
  device::address_space().for_each_live([](memory::Allocation& allocation) {
    if (allocation.kind != memory::Kind::kHeap && allocation.details) device::details_of(allocation).may_leak = false;
  });
  return true;
}

void finish_work(bool last) {
  std::unique_lock lock(device::device_lock());
  device::Executor& executor = device::executor();
  // No wait here orders the host after the work, so a test that forgets to synchronise keeps its race.
  while (!executor.wait_until_quiet()) {
  }
  if (last && !executor.serves_host()) executor.wait_for(check::StreamClock(executor.enqueued()));
  const bool recovered = executor.idle() && recover();
  if (recovered || last) device::HostThread::forget_last_errors();
  if (!executor.has_output()) return;
  const std::function<void()> print = executor.take_output();
  lock.unlock();
  print();
  std::fflush(stdout);
}

}  // namespace
}  // namespace wg::preload

/// Waits, for a second at most, until no other thread of the program is running.
WG_EXPORT void warpgrindLetThreadsRest() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (wg::device::program_threads({}).busy != 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

/// Lets pending work run as far as it can. At the `last` phase of a test, nothing is left to release a waiting kernel.
WG_EXPORT void warpgrindFinishWork(bool last) {
  if (wg::device::is_running()) wg::preload::finish_work(last);
}
