// Launches on a GPU.
#pragma once

#include "gpu/driver.h"
#include "gpu/hooked_call.h"
#include "gpu/launch_request.h"
#include "gpu/pending_launch.h"

namespace wg::gpu {

/// Passes the program's call on.
void launch(HookedCall& hooked, CUstream stream, const LaunchRequest& request);

}  // namespace wg::gpu
