// Arrays of frameworks that pool their memory or put off its frees. Each array has an allocation of its own, whose free
// comes after what the framework's would, but orders no later work, so that it hides no stream race.
// python/warpgrind/adapters/_pools.py declares these functions.
#include <utility>

#include "device/host/entry.h"
#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/model/call.h"
#include "device/model/capture.h"
#include "device/model/context.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/queue/executor.h"
#include "device/queue/frees.h"
#include "device/queue/stream_memory.h"
#include "device/queue/submit.h"
#include "preload/hook.h"

namespace wg::preload {
namespace {

using device::Call;
using memory::Address;

/// A pool serves a capture in any mode, and the framework raises its own exception for a failure.
void run(const char* name, FunctionRef<void(Call&)> body) {
  device::run_call({name, device::Api::kRuntime}, [&](Call& call) {
    const device::CaptureMode mode = std::exchange(call.thread.capture_mode, device::CaptureMode::kRelaxed);
    try {
      body(call);
    } catch (const device::Error& error) {
      call.answer(error.status);
    }
    call.thread.capture_mode = mode;
  });
}

/// `after` is a copy, since other threads enqueue while this one waits.
void free_after(Call& call, Address at, check::StreamClock after) {  // NOLINT(performance-unnecessary-value-param)
  device::Executor& executor = device::executor();
  while (!executor.wait_until_quiet()) {
  }
  // Work that waits for the host cannot be waited for. The array then lives on, as it would in the pool.
  if (!executor.has_run(after)) return;
  if (memory::Allocation* allocation = device::allocation_at(call, at)) device::release(call, *allocation, after);
}

}  // namespace
}  // namespace wg::preload

using wg::device::Call;
using wg::memory::Address;

// NOLINTBEGIN(readability-identifier-naming)

/// Memory of the same kind as the pool's `block`, or 0.
WG_EXPORT Address warpgrindAllocateLike(Address block, uint64_t bytes) {
  using wg::memory::Kind;
  Address at = 0;
  wg::preload::run("MemoryPool.malloc", [&](Call& call) {
    const wg::memory::Allocation* model = wg::device::allocation_at(call, block);
    if (model == nullptr || (model->kind != Kind::kDevice && model->kind != Kind::kManaged)) return;
    wg::memory::Allocation& allocation = wg::device::allocate(call, model->kind, bytes);
    wg::device::details_of(allocation).may_leak = false;
    at = allocation.base;
  });
  return at;
}

/// From here on in `stream`, the pool may hand the memory out again.
WG_EXPORT void warpgrindFreeInStream(Address at, void* stream) {
  wg::preload::run("MemoryPool.free", [&](Call& call) {
    wg::memory::Allocation* allocation = wg::device::allocation_at(call, at);
    // A graph goes on using the temporaries that were dropped while it was captured.
    if (allocation == nullptr || !wg::device::open_captures().empty()) return;
    wg::device::Stream* found = find_stream(call, *wg::device::details_of(*allocation).context, stream);
    wg::preload::free_after(call, at,
                            found != nullptr ? next_submission(call, *found).clock : wg::device::executor().enqueued());
  });
}

/// For a free that the framework would have made later, with a call that waits.
WG_EXPORT void warpgrindFreeAfterPendingWork(Address at) {
  wg::preload::run("cuMemFree",
                   [&](Call& call) { wg::preload::free_after(call, at, wg::device::executor().enqueued()); });
}

// NOLINTEND(readability-identifier-naming)
