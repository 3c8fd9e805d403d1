#include "gpu/endings.h"

#include <fmt/core.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "device/memory/leaks.h"
#include "device/model/devices.h"
#include "device/model/lock.h"
#include "device/model/process_life.h"
#include "device/model/run.h"
#include "device/queue/executor.h"
#include "device/queue/waits.h"
#include "gpu/allocations.h"
#include "gpu/deep_checks.h"
#include "gpu/host_pages.h"
#include "gpu/inspection.h"
#include "gpu/kernels.h"
#include "gpu/leaks.h"
#include "gpu/own_calls.h"

namespace wg::gpu {
namespace {

using namespace std::chrono_literals;

/// A kernel that serves the host until the process ends must not keep it from ending.
constexpr auto kPatience = 30s;

void finish(HookedCall& hooked, GpuContext& context, bool live) {
  if (live) HostPages::instance().open_before(device::executor().enqueued());
  if (context.lost || captures_under_way != 0) return;
  const OwnCalls own(context.real, OwnCalls::kWaits);
  hooked.context(context.real);
  send_open_batch(hooked, context);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  // Any call shows a fault.
  while (hooked.drive([&] { return WG_DRIVER(cuStreamQuery)(context.own_stream); }) != CUDA_ERROR_DEINITIALIZED &&
         !context.lost) {
    context.watch->poll();
    if (context.watch->idle()) break;
    if (std::chrono::steady_clock::now() > deadline) {
      device::run_sink().skipped("some launches were still running after 30 s, and were not waited for");
      context.lost = live;
      return;
    }
    hooked.drive([] { return std::this_thread::sleep_for(100us), CUDA_SUCCESS; });
  }
  if (context.lost || !context.watch->idle()) return;
  if (context.stopwatch) context.stopwatch->harvest();
  std::vector<Slot*> slots = std::exchange(context.watch->uninspected, {});
  std::erase_if(slots, [](const Slot* slot) { return slot->live; });
  if (live) {
    for_each_slot([&](Slot& slot) {
      if (slot.live) slots.push_back(&slot);
    });
  }
  // Canaries whose writing nobody has waited for may not be there yet.
  context.watch->done.join(device::executor().host_clock());
  std::erase_if(slots, [&](const Slot* slot) { return !context.watch->done.covers(slot->armed); });
  inspect_now(hooked, context, slots);
}

void forget(HookedCall& hooked, GpuContext& context) {
  Mirror& mirror = hooked.mirror;
  context.lost = true;
  for (Slot* slot : std::exchange(context.watch->open, {}).slots) --slot->unsent;
  synchronize(hooked.call, context.model.all_work, context.model);
  if (!mirror.exiting && !mirror.has_failed)
    device::report_leaks(&context.model, fmt::format("`{}` ends its context", hooked.call.name()));
  if (!mirror.exiting) free_memory_of(hooked, context);
  mirror.contexts.erase(context.real);
  for (const auto& [handle, stream] : std::unordered_map(mirror.streams)) {
    if (stream.context == &context) mirror.forget_stream(handle);
  }
  std::erase_if(mirror.events, [&](const auto& entry) { return &entry.second->context == &context.model; });
  mirror.kernels.forget_handles();
}

GpuContext* known_context(HookedCall& hooked, CUcontext handle) {
  const auto known = hooked.mirror.contexts.find(handle);
  return known != hooked.mirror.contexts.end() ? known->second : nullptr;
}

bool is_active(CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  return WG_DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

}  // namespace

void finish_work(HookedCall& hooked, bool live) {
  // The list may grow while the lock is released.
  for (size_t index = 0; index < hooked.mirror.all_contexts.size(); ++index)  // NOLINT(modernize-loop-convert)
    finish(hooked, hooked.mirror.all_contexts[index], live);
  if (DeepChecks* deep = DeepChecks::instance()) deep->finish();
}

void finish_at_exit() {
  const auto at_exit = [](int status, void* /*unused*/) {
    HookedCall::run(
        "exit", false, [] { return CUDA_SUCCESS; },
        [&](HookedCall& hooked) {
          finish_work(hooked, true);
          find_leaks_at_exit(hooked, status);
          hooked.mirror.exiting = true;
        });
  };
  note_early_objects();
  on_exit(at_exit, nullptr);
}

void report_leaks_at_last() {
  if (!device::is_running() || HookedCall::is_under_way()) return;
  const std::scoped_lock lock(device::device_lock());
  if (Mirror::instance().exiting) device::report_leaks(nullptr, "the program exits");
}

void end_context(HookedCall& hooked, CUcontext context) {
  GpuContext* known = known_context(hooked, context);
  if (known != nullptr) finish(hooked, *known, true);
  if (hooked.pass() && known != nullptr) forget(hooked, *known);
}

void end_primary_context(HookedCall& hooked, CUdevice device, bool resets) {
  const auto primary = hooked.mirror.primary_contexts.find(device);
  GpuContext* known =
      primary != hooked.mirror.primary_contexts.end() ? known_context(hooked, primary->second.handle) : nullptr;
  // Libraries retain and release it as they please, and only the last release waits.
  const bool is_last = primary != hooked.mirror.primary_contexts.end() && (resets || --primary->second.retains == 0);
  if (known != nullptr && is_last && !hooked.mirror.exiting) finish(hooked, *known, true);
  if (hooked.pass() && known != nullptr && (resets || !is_active(device))) forget(hooked, *known);
}

}  // namespace wg::gpu
