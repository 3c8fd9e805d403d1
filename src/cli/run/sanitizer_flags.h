// compute-sanitizer's command line, so that a CI script works with only the program's name changed. The flags and
// defaults are those that release 2026.1 documents, with the older spellings that scripts still use.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/run/settings.h"
#include "report/render/run_report.h"

namespace wg::cli {

/// Options whose meaning depends on one another, and so waits for the whole command line.
struct Choices {
  std::string tool;
  std::optional<CheckSet> checks;
  std::map<std::string, bool> switched_checks;
  std::optional<int> error_status;
  std::vector<std::string> without_effect;
};

void declare_sanitizer_flags(CommandLine& line, RunSettings& settings, Choices& chosen);

/// Settles the checks, the exit status and the output stream. With --tool, their defaults are compute-sanitizer's.
void apply_choices(const Choices& chosen, RunSettings& settings);

/// "yes" or "no". Throws UsageError.
bool parse_switch(const std::string& value);

/// A --log-file name with %p, %q{VARIABLE} and %% filled in. Throws UsageError.
std::string expand_log_name(const std::string& name, int pid);

/// compute-sanitizer's closing lines. Scripts take "0 errors" for a pass, so what went unchecked counts there.
/// With --tool or --log-file, a line in compute-sanitizer's style comes first for each thing that is counted.
std::string sanitizer_summary(const RunSettings& settings, const report::RunReport& report, report::Sources& sources);

}  // namespace wg::cli
