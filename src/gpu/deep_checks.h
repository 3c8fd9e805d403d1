// Runs chosen launches on the engine as well, with every check, from a snapshot taken just before the GPU runs them.
#pragma once

#include <memory>

#include "check/launch_filter.h"
#include "gpu/comparing.h"
#include "gpu/hooked_call.h"
#include "gpu/launch_request.h"
#include "gpu/snapshots.h"
#include "snapshot/dry_run.h"

namespace wg::gpu {

class DeepChecks {
 public:
  /// Null unless the options ask for deep checks. Never destroyed.
  static DeepChecks* instance();

  explicit DeepChecks(const RunOptions& options);

  /// Call it for every launch, before the GPU gets it. Returns null if `end` has nothing to do.
  std::unique_ptr<DeepRun> begin(HookedCall& hooked, const GpuStream& stream, PendingLaunch& launch,
                                 const LaunchRequest& request, const std::vector<uint8_t>& parameters);
  void end(HookedCall& hooked, const GpuStream& stream, const PendingLaunch& launch, DeepRun& run);
  void pass_over_in_graph(Kernel& kernel);

 private:
  bool matches(Kernel& kernel) const;
  void refuse_without_ptx(const PendingLaunch& launch);
  std::unique_ptr<DeepRun> run_on_engine(HookedCall& hooked, GpuContext& context, PendingLaunch& launch,
                                         const LaunchRequest& request, const std::vector<uint8_t>& parameters);
  void send_findings(snapshot::DryRun& dry_run);

  const RunOptions& options_;
  report::Sink& sink_;
  check::LaunchFilter filter_;
  snapshot::DryRunner dry_runner_;
  bool saved_snapshot_ = false;
};

}  // namespace wg::gpu
