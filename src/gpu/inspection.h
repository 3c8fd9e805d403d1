// Sends the sentinels that look at canaries. The context's Watch judges what they find.
//
// A sentinel costs as much as a launch, so launches that have been seen before share one. Until it is sent they are the
// context's open batch. That is sent before any call turns to another stream, or lets anything wait for this one, so
// the sentinel always directly follows the program's latest work and adds no order between streams.
#pragma once

#include <vector>

#include "gpu/hooked_call.h"

namespace wg::gpu {

/// Whether the launch should have a sentinel to itself, so that a fault or an overflow is known to be its own.
bool is_followed_closely(const PendingLaunch& launch);

/// Call it when the launches, of one call, are in the stream. `clock` holds them. `traps` are freed bytes that they
/// must not have written.
void follow(HookedCall& hooked, const GpuStream& stream, std::span<PendingLaunch> launches,
            const check::StreamClock& clock, const std::vector<Canary>& traps, bool closely);
void send_open_batch(HookedCall& hooked, GpuContext& context);
/// The same unless it is this stream's.
void send_other_batch(HookedCall& hooked, const GpuStream& stream);

// A kernel may reach a buffer that its arguments do not name, so each is looked at once more when it is freed.

/// Nothing may be using the buffers.
void inspect_now(HookedCall& hooked, GpuContext& context, const std::vector<BufferPtr>& buffers);
/// It has been freed in the stream.
void inspect_later(HookedCall& hooked, const GpuStream& stream, const BufferPtr& buffer);

}  // namespace wg::gpu
