// Runs chosen launches on the engine as well, with every check, from a snapshot taken just before the GPU runs them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "check/launch_filter.h"
#include "gpu/snapshots.h"
#include "snapshot/rehearsal.h"

namespace wg::gpu {

/// What is left to do when the GPU has run the launch too.
struct DeepRun {
  ptx::Traits traits;
  snapshot::Rehearsal rehearsal;
  std::optional<snapshot::Snapshot> before, after;  // for --compare
};

class DeepChecks {
 public:
  explicit DeepChecks(const RunOptions& options);

  /// Call it for every launch, before the GPU gets it. Returns null if `end` has nothing to do.
  std::unique_ptr<DeepRun> begin(Visit& visit, const GpuStream& stream, Suspect& launch, const LaunchRequest& request,
                                 const std::vector<uint8_t>& parameters);
  void end(Visit& visit, const GpuStream& stream, const Suspect& launch, DeepRun& run);
  void pass_over_in_graph(Kernel& kernel);

  TensorMaps tensor_maps;

 private:
  bool matches(Kernel& kernel) const;
  void refuse_without_ptx(const Suspect& launch);
  std::unique_ptr<DeepRun> rehearse(Visit& visit, GpuContext& context, Suspect& launch, const LaunchRequest& request,
                                    const std::vector<uint8_t>& parameters);
  void tell(snapshot::Rehearsal& rehearsal);

  const RunOptions& options_;
  report::Sink& sink_;
  check::LaunchFilter filter_;
  snapshot::Rehearser rehearser_;
  bool captured_ = false;
};

}  // namespace wg::gpu
