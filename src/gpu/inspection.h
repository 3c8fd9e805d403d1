// Sends the sentinels that look at canaries. The context's Watch judges what they find.
#pragma once

#include <vector>

#include "gpu/hooked_call.h"

namespace wg::gpu {

/// Call it when the launches, of one call, are in the stream. `clock` holds them. `traps` are freed bytes that they
/// must not have written.
void follow(HookedCall& hooked, const GpuStream& stream, std::vector<PendingLaunch> launches,
            const check::StreamClock& clock, std::vector<Canary> traps);

// A kernel may reach a buffer that its arguments do not name, so each is looked at once more when it is freed.

/// Nothing may be using the buffers.
void inspect_now(HookedCall& hooked, GpuContext& context, const std::vector<BufferPtr>& buffers);
/// It has been freed in the stream.
void inspect_later(HookedCall& hooked, const GpuStream& stream, const BufferPtr& buffer);

}  // namespace wg::gpu
