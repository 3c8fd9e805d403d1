// One launch's deep check, which the program's threads and the worker share.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "check/stream/command.h"
#include "engine/analysis.h"
#include "snapshot/dry_run.h"

namespace wg::gpu {

class DeepJob {
 public:
  /// For what the GPU has shown of the launch. It is reported unless the engine finds the same, with its line.
  void unless_explained(report::Finding finding);
  bool has_something_to_explain() const;
  /// The engine has had its say.
  void conclude(bool is_explained);

  check::CommandPtr command;
  engine::Effects effects;
  snapshot::Snapshot snapshot;
  uint64_t bytes = 0;
  std::shared_ptr<bool> has_counted_kernel;  // the worker alone uses the flag
  bool may_follow = false;                   // see snapshot::DryRunner::Wishes
  bool reaches_host = false;                 // its snapshot has pinned or managed memory
  bool expects_overflow = false;
  bool has_ended = false;   // on the GPU, before the program went on
  bool has_failed = false;  // the GPU has faulted, in it or beside it

  // The worker's.
  snapshot::DryRun dry_run;
  std::optional<snapshot::Snapshot> before;  // for --compare, if `snapshot` holds results that are worth comparing

 private:
  mutable std::mutex mutex_;
  std::optional<bool> is_explained_;
  std::vector<report::Finding> held_;
};

}  // namespace wg::gpu
