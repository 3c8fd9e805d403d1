// A test runner's share of a run. While a process has a scope open, the collector holds back what it and the processes
// that it starts report, until the runner asks. So each finding reaches the runner resolved, rendered and past the
// suppressions, and the runner can say that it was expected before it joins the run's report.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace wg::report {

/// A finding or a gap, as the runner gets it.
struct Remark {
  uint64_t id = 0;   // for `excuse`
  std::string kind;  // a finding's, or "incomplete"
  std::string text;
  bool fails = true;  // false for a warning, without --fail-on warning
};

// Each returns the value of the destination's variable that new child processes need; the caller owns the environment.

/// Scopes nest. Nothing if there is no collector.
std::optional<std::string> open_scope();
std::string close_scope();

bool in_scope();

/// Names the test that this process is running, for the lines that show progress.
void name_test(std::string test);

/// What has been reported in the scope since the last call, which costs nothing if that is nothing. Empty if the
/// collector cannot answer. The run's report names `test` with these findings.
std::optional<std::vector<Remark>> take_remarks(const std::string& test);

/// Keeps a finding of the last `take_remarks` out of the run's report.
void excuse(uint64_t id);

/// By all the collector's processes.
uint64_t launches_so_far();

}  // namespace wg::report
