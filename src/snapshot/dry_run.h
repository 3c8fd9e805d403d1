// Runs snapshots on the engine while their program goes on running on a GPU.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check/common/footprint.h"
#include "check/common/host_use.h"
#include "report/sink.h"
#include "snapshot/snapshot.h"
#include "support/run_options.h"

namespace wg::snapshot {

struct DryRun {
  std::vector<report::Finding> findings;
  std::vector<report::Gap> gaps;
  uint64_t thread_instructions = 0, running_blocks = 0;
  std::optional<check::Footprint> footprint;  // if it can reach pinned or managed memory
  bool is_whole = false;                      // every block of the grid has run to its end
  bool ended = false;                         // every block that was to run has done so
  /// It waits for a value in global memory, which another stream, the host or a block outside the sample may write.
  bool waits = false;
  /// It met an address, a function or a tensor map that the snapshot knows nothing of. If the GPU accepts the launch,
  /// those were real, and the findings mean nothing.
  bool strayed = false;
};

class DryRunner {
 public:
  struct Wishes {
    bool keep_results = false;  // in the snapshot
    /// Buffers that have an id stay known, and the garbage left in them is judged by what comes of it.
    bool follows = false;
    bool expects_overflow = false;
    std::optional<std::chrono::seconds> time;  // after which it is stopped
  };
  /// Rows of bytes in a buffer.
  struct Rows {
    uint64_t id = 0, offset = 0, width = 0, count = 1, pitch = 0;
  };

  explicit DryRunner(const RunOptions& options);
  ~DryRunner();

  /// Throws InputError.
  DryRun run(Snapshot& snapshot, const Wishes& wishes);
  /// Those that the kernel's line tables name. Throws InputError.
  std::vector<std::string> source_files(Snapshot& snapshot);

  // What the program does between the launches that it follows.

  void overwritten(Rows rows);
  void copied(Rows to, Rows from);
  void copied_out(Rows rows, const check::HostCall& call);
  void freed(uint64_t id);
  /// Nothing more will be known of any buffer, so the garbage in them is a warning.
  void lose_track();
  /// What those have found, and `run` of earlier launches.
  std::vector<report::Finding> take_later_findings();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wg::snapshot
