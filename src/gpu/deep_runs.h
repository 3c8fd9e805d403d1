// The worker's side of deep checks: it runs the snapshots, and reports.
#pragma once

#include <deque>

#include "gpu/deep_job.h"
#include "gpu/host_races.h"

namespace wg::gpu {

class DeepRuns {
 public:
  explicit DeepRuns(const RunOptions& options);

  void run(DeepJob& job);
  /// Reports it if it races with that launch, whose check has ended.
  void judge(const HostTouch& touch, const check::Command& launch);
  /// Calls one of the runner's methods that follow memory between launches, and reports what it finds.
  void follow(FunctionRef<void(snapshot::DryRunner&)> step);

  /// It cannot run on the engine, or not to its end. That makes a run incomplete only if the user has chosen it.
  void pass_over(std::string why) const;

 private:
  void run_on_engine(DeepJob& job);
  void report(DeepJob& job);

  const RunOptions& options_;
  snapshot::DryRunner runner_;
  bool saved_snapshot_ = false;
  std::deque<std::pair<check::CommandPtr, check::Footprint>> footprints_;  // of the latest that reach the host's memory
};

}  // namespace wg::gpu
