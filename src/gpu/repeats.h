// The short way for a launch, a graph or a copy that the program has made before.
//
// Telling the model of a launch takes several times as long as the driver needs for it. But the model has nothing to
// say while each of a launch's buffers is live, and has been used only by work that the launch comes after. Its slots
// show that at a glance. Such a launch is then only noted in brief, and shares one command with the rest of its
// *stretch*: the launches, allocations and frees that follow each other in a stream with nothing between them. Guards
// and canaries work as ever, and the model hears of a buffer's last uses if other work comes to it.
#pragma once

#include "gpu/brief_launches.h"
#include "gpu/hooked_call.h"
#include "gpu/launch_request.h"

namespace wg::gpu {

// Each passes the program's call on, or else returns false.

/// `is_novel` then says whether few like it have come before.
bool launch_briefly(HookedCall& hooked, const GpuStream& stream, Kernel& kernel, const LaunchRequest& request,
                    bool& is_novel);
/// For one run of bytes that stays on the device. `from` is 0 for a fill.
bool transfer_briefly(HookedCall& hooked, const GpuStream& stream, Address to, Address from, uint64_t bytes);
bool launch_graph_briefly(HookedCall& hooked, const GpuStream& stream,
                          const std::shared_ptr<const GraphRoutine>& graph);

/// From a launch of the graph that the model has heard of. Null if it cannot be launched in brief.
std::shared_ptr<const GraphRoutine> routine_of(HookedCall& hooked, std::span<const PendingLaunch> launches,
                                               std::vector<NamedWork> transfers);

}  // namespace wg::gpu
