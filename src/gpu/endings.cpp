#include "gpu/endings.h"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "device/platform.h"
#include "gpu/allocations.h"
#include "gpu/kernels.h"
#include "gpu/stopwatch.h"
#include "gpu/watch.h"

namespace wg::gpu {
namespace {

using namespace std::chrono_literals;

/// A kernel that serves the host until the process ends must not keep it from ending.
constexpr auto kPatience = 30s;

void finish(Visit& visit, GpuContext& context, bool live) {
  if (context.lost || visit.mirror.captures != 0) return;
  const OwnCalls own(context.real);
  visit.context(context.real);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  // Any call shows a fault.
  while (visit.drive([&] { return WG_DRIVER(cuStreamQuery)(context.own_stream); }) != CUDA_ERROR_DEINITIALIZED &&
         !context.lost) {
    context.watch->poll();
    if (context.watch->idle()) break;
    if (std::chrono::steady_clock::now() > deadline) {
      visit.call.platform.sink.skipped("some launches were still running after 30 s, and were not waited for");
      context.lost = live;
      return;
    }
    visit.drive([] { return std::this_thread::sleep_for(100us), CUDA_SUCCESS; });
  }
  if (context.lost || !context.watch->idle()) return;
  if (context.stopwatch) context.stopwatch->harvest();
  std::vector<BufferPtr> buffers = context.watch->take_uninspected();
  const order::Clock& done = visit.call.platform.executor->host_clock();
  if (live) {
    visit.call.platform.memory.for_each_live(
        [&](memory::Allocation& allocation) { buffers.push_back(buffer_of(allocation)); });
  }
  // Canaries whose writing nobody has waited for may not be there yet.
  std::erase_if(buffers, [&](const BufferPtr& buffer) { return !done.covers(buffer->armed); });
  context.watch->inspect_now(visit, context, buffers);
}

void forget(Visit& visit, GpuContext& context) {
  Mirror& mirror = visit.mirror;
  context.lost = true;
  visit.call.synchronize(context.model.all_work, context.model);
  free_memory_of(visit, context);
  mirror.contexts.erase(context.real);
  std::erase_if(mirror.streams, [&](const auto& entry) { return entry.second.context == &context; });
  std::erase_if(mirror.events, [&](const auto& entry) { return &entry.second->context == &context.model; });
  mirror.kernels->forget_handles();
}

GpuContext* known_context(Visit& visit, CUcontext handle) {
  const auto known = visit.mirror.contexts.find(handle);
  return known != visit.mirror.contexts.end() ? known->second : nullptr;
}

bool is_active(CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  return WG_DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

}  // namespace

void finish_work(Visit& visit, bool live) {
  // The list may grow while the lock is released.
  for (size_t index = 0; index < visit.mirror.all_contexts.size(); ++index)  // NOLINT(modernize-loop-convert)
    finish(visit, visit.mirror.all_contexts[index], live);
}

void finish_at_exit() {
  const auto at_exit = [](int /*status*/, void* /*unused*/) {
    Visit::run(
        "exit", false, [] { return CUDA_SUCCESS; },
        [](Visit& visit) {
          finish_work(visit, true);
          visit.mirror.exiting = true;
        });
  };
  on_exit(at_exit, nullptr);
}

void end_context(Visit& visit, CUcontext context) {
  GpuContext* known = known_context(visit, context);
  if (known != nullptr) finish(visit, *known, true);
  if (visit.pass() && known != nullptr) forget(visit, *known);
}

void end_primary_context(Visit& visit, CUdevice device, bool resets) {
  const auto primary = visit.mirror.primary_contexts.find(device);
  GpuContext* known =
      primary != visit.mirror.primary_contexts.end() ? known_context(visit, primary->second.handle) : nullptr;
  // Libraries retain and release it as they please, and only the last release waits.
  const bool is_last = primary != visit.mirror.primary_contexts.end() && (resets || --primary->second.retains == 0);
  if (known != nullptr && is_last && !visit.mirror.exiting) finish(visit, *known, true);
  if (visit.pass() && known != nullptr && (resets || !is_active(device))) forget(visit, *known);
}

}  // namespace wg::gpu
