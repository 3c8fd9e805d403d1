// The short way for a launch that the program has made before.
//
// Telling the model of a launch takes several times as long as the driver needs for it. But the model has nothing to
// say while each of a launch's buffers is live, and has been used only by work that the launch comes after. Its slots
// show that at a glance. Such a launch is then only noted in brief, and shares one command with the rest of its
// *stretch*: the launches, allocations and frees that follow each other in a stream with nothing between them. Guards
// and canaries work as ever, and the model hears of a buffer's last uses if other work comes to it.
#pragma once

#include "gpu/hooked_call.h"
#include "gpu/launch_request.h"

namespace wg::gpu {

/// Passes the program's call on, or else returns false. `is_novel` then says whether few like it have come before.
bool launch_briefly(HookedCall& hooked, const GpuStream& stream, Kernel& kernel, const LaunchRequest& request,
                    bool& is_novel);

}  // namespace wg::gpu
