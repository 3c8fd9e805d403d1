// The steps that every launch on a GPU takes, whether a call or a graph's node makes it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/code/launch_rules.h"
#include "device/model/work.h"
#include "gpu/hooked_call.h"
#include "gpu/pending_launch.h"

namespace wg::gpu {

/// Empty if they cannot be read.
std::vector<uint8_t> parameters_of(const Kernel& kernel, device::Arguments arguments);

/// Tells the model of the launch, and finds the buffers that it is given.
PendingLaunch mirror_launch(device::Submission& submission, const KernelPtr& kernel, report::LaunchShape shape,
                            std::span<const uint8_t> parameters);

bool has_stale_pointer(std::span<const PendingLaunch> launches);
/// Makes the freed memory that the launches point into show an access.
/// Returns the parts that could not be unmapped, and have been made canaries instead.
std::vector<Canary> set_traps(HookedCall& hooked, const GpuStream& stream, std::span<PendingLaunch> launches);

}  // namespace wg::gpu
