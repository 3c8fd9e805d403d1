// Runs snapshots on the engine while their program goes on running on a GPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "report/sink.h"
#include "snapshot/snapshot.h"
#include "support/run_options.h"

namespace wg::snapshot {

struct DryRun {
  std::vector<report::Finding> findings;
  std::vector<report::Gap> gaps;
  uint64_t thread_instructions = 0, running_blocks = 0;
  bool ended = false;  // every block that was to run has done so
  /// It waits for a value in global memory, which another stream, the host or a block outside the sample may write.
  bool waits = false;
  /// It met an address, a function or a tensor map that the snapshot knows nothing of. If the GPU accepts the launch,
  /// those were real, and the findings mean nothing.
  bool strayed = false;
};

class DryRunner {
 public:
  explicit DryRunner(const RunOptions& options);
  ~DryRunner();

  /// The launch's results are left in the snapshot if `keep_results`. Throws InputError.
  DryRun run(Snapshot& snapshot, bool keep_results);
  /// Those that the kernel's line tables name. Throws InputError.
  std::vector<std::string> source_files(Snapshot& snapshot);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wg::snapshot
