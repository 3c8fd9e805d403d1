// Follows each call on its way to the real driver, as its row says.
#include <fmt/core.h>

#include "device/model/run.h"
#include "gpu/deep_checks.h"
#include "gpu/host_pages.h"
#include "preload/gpu/real_functions.h"
#include "preload/gpu/table.h"
#include "preload/hook.h"

// A harmless function is the driver's own, untouched, and costs nothing.
#define WG_EXPORTS_HARMLESS "0"
#include "preload/calls/entries.inc"

namespace wg::preload {
namespace on_gpu {
namespace {

const calls::Implementations& implementations() {
  return calls::made_once([] {
    return Table(&calls::Row::gpu, {add_contexts, add_copies, add_execution, add_graphs, add_lookups, add_memory,
                                    add_sharing, add_streams});
  });
}

/// A call that fails has done nothing, and programs try some in order to learn whether they are supported.
void pass_as_gap(HookedCall& hooked, const char* reason) {
  if (!hooked.pass()) return;
  if (gpu::DeepChecks* deep = gpu::DeepChecks::instance()) deep->never_follow();
  gpu::HostPages::instance().stop();
  device::run_sink().gap({.message = fmt::format("`{}` is not followed on a GPU: {}", hooked.call.name(), reason),
                          .stack = hooked.call.stack().frames()});
}

}  // namespace
}  // namespace on_gpu

uint64_t calls::dispatch(const Invocation& invocation) {
  using gpu::HookedCall;
  void* const real = on_gpu::real_function(invocation);
  if (real == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  const auto original = [&] { return static_cast<CUresult>(invocation.forward(real)); };
  if (!invocation.has_row()) {
    return HookedCall::run(on_gpu::unlisted_name(invocation), false, original, [](HookedCall& hooked) {
      on_gpu::pass_as_gap(hooked, "the driver has a form of it that warpgrind does not know");
    });
  }
  const Row& row = invocation.row();
  const Implementations& all = on_gpu::implementations();
  const Implementation* found = all.find(invocation);
  if (found != nullptr && found->plain) return found->call(invocation, nullptr);
  return HookedCall::run(all.shown_name(row), invocation.per_thread(), original, [&](HookedCall& hooked) {
    if (found == nullptr) return on_gpu::pass_as_gap(hooked, row.gpu.gap_reason());
    found->call(invocation, &hooked);
  });
}

/// For the tests.
// NOLINTNEXTLINE(readability-identifier-naming)
WG_EXPORT const char* warpgrindTableFaults() { return on_gpu::implementations().faults().c_str(); }

}  // namespace wg::preload
