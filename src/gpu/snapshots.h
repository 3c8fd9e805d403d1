// Reads a launch and its memory off the GPU.
#pragma once

#include <span>

#include "engine/analysis.h"
#include "gpu/hooked_call.h"
#include "gpu/launch_request.h"
#include "ptx/host_variables.h"
#include "snapshot/snapshot.h"

namespace wg::gpu {

/// The work before the launch must have run, and the kernel must have PTX. Throws Unsupported, also if the launch
/// can reach more than `most_bytes`.
snapshot::Snapshot take_snapshot(HookedCall& hooked, GpuContext& context, const PendingLaunch& launch,
                                 const LaunchRequest& request, std::span<const uint8_t> parameters,
                                 uint64_t most_bytes);

/// Fills in `ptx_architecture`. The context must be current.
void ask_for_origin(Kernel& kernel, CUfunction handle);

/// A live buffer's bytes as they now are on the GPU.
void download(GpuContext& context, const snapshot::Buffer& buffer, uint8_t* to);

}  // namespace wg::gpu
