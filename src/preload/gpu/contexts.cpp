// The driver's start, and contexts.
#include <fmt/core.h>

#include "device/model/run.h"
#include "gpu/endings.h"
#include "gpu/hooked_call.h"
#include "gpu/ordering.h"
#include "gpu/slots.h"
#include "preload/gpu/hook.h"

namespace wg::preload::on_gpu {
namespace {

/// The first that tells where a kernel's parameters lie, and which library it is in.
constexpr int kOldestDriver = 12050;

void initialise(HookedCall& hooked, unsigned /*flags*/) {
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
WG_HOOK(cuInit, initialise);

void retain(HookedCall& hooked, CUcontext* context, CUdevice device) {
  if (!hooked.pass()) return;
  gpu::Mirror::Primary& primary = hooked.mirror.primary_contexts[device];
  primary = {*context, primary.retains + 1};
}
WG_HOOK(cuDevicePrimaryCtxRetain, retain);

void release(HookedCall& hooked, CUdevice device) { gpu::end_primary_context(hooked, device, false); }
WG_HOOK(cuDevicePrimaryCtxRelease, release);
WG_HOOK(cuDevicePrimaryCtxRelease_v2, release);

void reset(HookedCall& hooked, CUdevice device) { gpu::end_primary_context(hooked, device, true); }
WG_HOOK(cuDevicePrimaryCtxReset, reset);
WG_HOOK(cuDevicePrimaryCtxReset_v2, reset);

WG_HOOK(cuCtxDestroy, gpu::end_context);
WG_HOOK(cuCtxDestroy_v2, gpu::end_context);

void synchronise(HookedCall& hooked) { gpu::await_context(hooked, nullptr); }
WG_HOOK(cuCtxSynchronize, synchronise);
WG_HOOK(cuCtxSynchronize_v2, gpu::await_context);

/// The model has no events of whole contexts.
void order_context(HookedCall& /*hooked*/, CUcontext /*context*/, CUevent /*event*/) { gpu::assume_synchronised(); }
WG_HOOK(cuCtxRecordEvent, order_context);
WG_HOOK(cuCtxWaitEvent, order_context);
WG_HOOK(cuGreenCtxRecordEvent, order_context);
WG_HOOK(cuGreenCtxWaitEvent, order_context);

void enable_peer_access(HookedCall& hooked, CUcontext peer, unsigned /*flags*/) {
  if (!hooked.pass()) return;
  const gpu::GpuContext *user = hooked.context(), *owner = hooked.context(peer);
  if (user != nullptr && owner != nullptr && owner->device.slots) owner->device.slots->share_with(user->device.ordinal);
}
WG_HOOK(cuCtxEnablePeerAccess, enable_peer_access);

}  // namespace
}  // namespace wg::preload::on_gpu
