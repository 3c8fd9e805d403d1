// Launches on a GPU.
#pragma once

#include "gpu/driver.h"
#include "gpu/hooked_call.h"
#include "gpu/launch_request.h"
#include "gpu/pending_launch.h"

namespace wg::gpu {

/// Passes the program's call on.
void launch(HookedCall& hooked, CUstream stream, const LaunchRequest& request);

/// For a launch that the model has heard of: gives it a deep check if it gets one, and a sentinel. `pass` gives it to
/// the driver. `clock` holds it.
void run_launch(HookedCall& hooked, const GpuStream& stream, PendingLaunch& launch, const LaunchRequest& request,
                std::span<const uint8_t> parameters, const check::StreamClock& clock, bool closely,
                FunctionRef<bool()> pass);

}  // namespace wg::gpu
