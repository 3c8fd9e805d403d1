// What the options of `warpgrind run` and `warpgrind env` ask for.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "support/run_options.h"

namespace wg::cli {

struct RunSettings {
  enum class Colour : uint8_t { kAuto, kAlways, kNever };

  RunOptions options;  // the part that the program's library obeys
  std::vector<std::string> command;
  uint64_t schedules = 1;
  /// If the command is a capture: where that was taken, and its sources.
  std::string replayed;
  std::shared_ptr<const std::map<std::string, std::string>> recorded_sources;
  double timeout = 0;  // in seconds; 0: none

  std::optional<int> error_status = 1;  // empty: findings leave the status alone
  bool fail_on_warning = false;
  bool require_cuda = true;

  std::string json, sarif, new_suppressions;  // files to write; "-" is standard output
  std::vector<std::string> suppressions;
  bool merge = false;
  std::vector<std::string> timelines;  // files to write, each .html or .json
  std::string coverage;
  bool launches = false;

  std::string log_file;  // "-" is standard output; empty is standard error
  Colour colour = Colour::kAuto;
  bool quiet = false;
  uint64_t print_limit = 100;      // 0: none
  std::optional<double> progress;  // seconds between progress lines; 0: none

  std::string summary_prefix = "=========";
  std::string tool;                 // compute-sanitizer's, if one is named
  std::vector<std::string> notes;   // about the command line itself
  std::vector<std::string> stated;  // what the project's settings add to it, as options
};

/// The position of `value` in `choices`. Throws UsageError.
size_t choose(const std::string& value, const std::vector<std::string>& choices);

/// `pattern` as a POSIX extended regular expression; it may also use \d and (?:. Throws UsageError if it is malformed.
std::string checked_regex(const std::string& pattern);

/// Widens the regular expression `all`, which may be empty, to match what `one` does too.
void add_alternative(std::string& all, const std::string& one);

}  // namespace wg::cli
