// The driver's start, and contexts.
#include <fmt/core.h>

#include "device/model/run.h"
#include "gpu/endings.h"
#include "gpu/hooked_call.h"
#include "gpu/ordering.h"
#include "gpu/slots.h"
#include "preload/gpu/table.h"

namespace wg::preload::on_gpu {
namespace {

/// The first that tells where a kernel's parameters lie, and which library it is in.
constexpr int kOldestDriver = 12050;

void initialise(HookedCall& hooked) {
  report::Sink& sink = device::run_sink();
  if (!hooked.pass() && hooked.result() != CUDA_ERROR_DEINITIALIZED && !gpu::is_sticky(hooked.result())) {
    return sink.gap(
        {.message = fmt::format("there is no GPU for `--on gpu`: the driver answers {}", gpu::name_of(hooked.result())),
         .help = "`warpgrind doctor` says why; without `--on gpu`, the program runs on the CPU"});
  }
  if (int version = 0; WG_DRIVER(cuDriverGetVersion)(&version) == CUDA_SUCCESS && version < kOldestDriver) {
    sink.gap({.message = fmt::format("`--on gpu` needs a driver for CUDA 12.5 or later, and this one is for {}.{}",
                                     version / 1000, version % 1000 / 10)});
  }
}

void retain(HookedCall& hooked, CUcontext* context, CUdevice device) {
  if (!hooked.pass()) return;
  gpu::Mirror::Primary& primary = hooked.mirror.primary_contexts[device];
  primary = {*context, primary.retains + 1};
}

void release(HookedCall& hooked, CUdevice device) { gpu::end_primary_context(hooked, device, false); }

void reset(HookedCall& hooked, CUdevice device) { gpu::end_primary_context(hooked, device, true); }

void synchronise(HookedCall& hooked) { gpu::await_context(hooked, nullptr); }

/// The model has no events of whole contexts.
void order_context(HookedCall& /*hooked*/) { gpu::assume_synchronised(); }

/// A change to one of these waits for the context's work, as it does on the CPU.
void set_limit(HookedCall& hooked, CUlimit which) {
  if (hooked.pass() && which <= CU_LIMIT_MALLOC_HEAP_SIZE) gpu::assume_synchronised();
}

void enable_peer_access(HookedCall& hooked, CUcontext peer) {
  if (!hooked.pass()) return;
  const gpu::GpuContext *user = hooked.context(), *owner = hooked.context(peer);
  if (user != nullptr && owner != nullptr && owner->device.slots) owner->device.slots->share_with(user->device.ordinal);
}

}  // namespace

void add_contexts(Table& table) {
  table.add("cuInit", initialise);
  table.add("cuDevicePrimaryCtxRetain", retain);
  table.add({"cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2"}, release);
  table.add({"cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2"}, reset);
  table.add({"cuCtxDetach", "cuCtxDestroy", "cuCtxDestroy_v2"}, gpu::end_context);
  table.add("cuCtxSynchronize", synchronise);
  table.add("cuCtxSynchronize_v2", gpu::await_context);
  table.add({"cuCtxRecordEvent", "cuCtxWaitEvent", "cuGreenCtxRecordEvent", "cuGreenCtxWaitEvent"}, order_context);
  table.add("cuCtxSetLimit", set_limit);
  table.add("cuCtxEnablePeerAccess", enable_peer_access);
}

}  // namespace wg::preload::on_gpu
