#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "report/finding.h"

namespace wg::report {

/// Counts that add up over a run.
struct Stats {
  uint64_t launches = 0;
  uint64_t thread_instructions = 0;
  uint64_t unchecked_launches = 0;    // left out by --kernel or a launch range
  uint64_t unchecked_blocks = 0;      // left out by --sample-blocks
  uint64_t deep_launches = 0;         // that ran on a GPU, and on the engine too
  uint64_t compared_launches = 0;     // those of them whose results were compared
  uint64_t partly_deep_launches = 0;  // those of them of which the engine ran only a part
  uint64_t kernels = 0;               // that ran on a GPU
  uint64_t deep_kernels = 0;          // those of them that ran on the engine too
};

/// Where the code inside the program sends what it learns. Every method may be called from any thread, and what was
/// sent survives the death of the process.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void finding(Finding finding) = 0;
  virtual void gap(Gap gap) = 0;
  /// Advice that is no finding. Repeats are dropped.
  virtual void note(std::string text) = 0;
  /// Called for each launch, so it must be cheap.
  virtual void add_stats(const Stats& delta) = 0;
  /// Counts calls of a library's routine or a framework's operator that the host computed.
  virtual void ran_on_host(const std::string& /*name*/, uint64_t /*count*/) {}
  /// Counts the uses of a rule that lets pass what would otherwise be a finding. Each call is a record, so a check
  /// adds up a launch's uses first.
  virtual void allowance(std::string_view /*rule*/, uint64_t /*count*/) {}
  /// Something went unchecked, which makes the run incomplete but is no failure. Repeats are dropped.
  virtual void skipped(std::string /*what*/) {}  // NOLINT(*-value-param)
  /// With no name, it is the GPU that the process has chosen to pose as.
  virtual void ran_on_gpu(std::string /*name*/, int /*architecture*/) {}  // NOLINT(*-value-param)
  /// A capture has been written to `draft`. The collector completes it, and gives it its name.
  virtual void captured(std::string /*draft*/) {}  // NOLINT(*-value-param)
  /// Called about once a second during a long launch.
  virtual void progress(const std::string& kernel, uint64_t blocks_done, uint64_t blocks) = 0;
};

}  // namespace wg::report
