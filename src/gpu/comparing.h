// --compare: the engine's results against the GPU's.
#pragma once

#include "gpu/deep_job.h"
#include "gpu/snapshots.h"

namespace wg::gpu {

/// The GPU has just run the launch. Each buffer that differs is a `mismatch`, unless the kernel's results are not fixed
/// by its inputs.
void compare_results(GpuContext& context, const PendingLaunch& launch, const DeepJob& job, report::Sink& sink);

}  // namespace wg::gpu
