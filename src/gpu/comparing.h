// --compare: the engine's results against the GPU's.
#pragma once

#include "gpu/snapshots.h"
#include "snapshot/dry_run.h"

namespace wg::gpu {

/// What is left to do when the GPU has run the launch too.
struct DeepRun {
  engine::Effects effects;
  snapshot::DryRun dry_run;
  std::optional<snapshot::Snapshot> before, after;  // for --compare
};

/// The GPU has just run the launch. Each buffer that differs is a `mismatch`, unless the kernel's results are not fixed
/// by its inputs.
void compare_results(GpuContext& context, const PendingLaunch& launch, const DeepRun& run, report::Sink& sink);

}  // namespace wg::gpu
