// Sends the sentinels that look at canaries. The context's Watch judges what they find.
//
// A sentinel costs as much as a launch, so launches that have been seen before share one. Until it is sent they are the
// context's open batch. That is sent before any call turns to another stream, or lets anything wait for this one, so
// the sentinel always directly follows the program's latest work and adds no order between streams.
#pragma once

#include <vector>

#include "gpu/brief_launches.h"
#include "gpu/hooked_call.h"

namespace wg::gpu {

/// As HookedCall::stream, for a call that only adds work to the stream. Its open batch stays open.
std::optional<GpuStream> stream_going_on(HookedCall& hooked, CUstream handle);
/// For any other call.
std::optional<GpuStream> stream_after_sentinel(HookedCall& hooked, CUstream handle);

/// If not, each launch gets its sentinel at once.
bool can_wait_for_sentinel(const GpuStream& stream);
/// What `stretch_of` would give for the stream with this handle, or null if that would take any work.
const check::Command* stretch_going_on(const GpuContext& context, CUstream handle);
/// The command that stands for what is now added to the stream in brief (repeats.h). It ends with the open batch.
const check::CommandPtr& stretch_of(HookedCall& hooked, const GpuStream& stream);

/// Call it when the launches, of one call, are in the stream. `clock` holds them. `traps` are further bytes that
/// they must not have written.
void follow(HookedCall& hooked, const GpuStream& stream, std::span<PendingLaunch> launches,
            const check::StreamClock& clock, const std::vector<Canary>& traps, bool closely);
void follow_briefly(HookedCall& hooked, const GpuStream& stream, BriefLaunch launch,
                    std::span<const BriefPointer> pointers, std::shared_ptr<const GraphRoutine> graph = nullptr);
void send_open_batch(HookedCall& hooked, GpuContext& context);
void send_all_batches(HookedCall& hooked);
/// The context's, unless it is this stream's.
void send_other_batch(HookedCall& hooked, const GpuStream& stream);

// A kernel may reach a buffer that its arguments do not name, so each is looked at once more when it is freed.

/// Nothing may be using the slots.
void inspect_now(HookedCall& hooked, GpuContext& context, const std::vector<Slot*>& slots);
/// Its tenant has been freed in the stream.
void inspect_later(HookedCall& hooked, const GpuStream& stream, Slot& slot);

}  // namespace wg::gpu
