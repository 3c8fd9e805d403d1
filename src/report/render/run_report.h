// All that is known of a run, with repeats folded: the one input of every renderer.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/finding.h"
#include "report/process.h"
#include "report/render/sources.h"
#include "report/sink.h"
#include "support/run_options.h"

namespace wg::report {

/// A finding with its stacks resolved, standing for all that fold into it.
struct Reported {
  Finding finding;
  uint64_t id = 0;      // its fold_id
  uint64_t seed = 1;    // of the first schedule that showed it
  std::string program;  // the executable of the first process that showed it
  std::string repeat;   // the command that shows it again, where the seed matters
  uint64_t portable_id = 0;
  /// The first few that had it. The process that warpgrind started, and one that runs the test, have no pid or command.
  std::vector<Witness> witnesses;

  void add_witnesses(const std::vector<Witness>& more);
};

struct RunReport {
  RunOptions options;
  uint64_t schedules = 1;
  std::vector<std::string> command;

  std::vector<Reported> findings;
  std::vector<Gap> gaps;             // what warpgrind could not do
  std::vector<std::string> skipped;  // what went unchecked on request, or because the program ended early
  uint64_t chosen_skips = 0;         // how many of those were on request
  std::vector<std::string> notes;

  std::string gpu;       // the name of the real one, under --on gpu
  std::string replayed;  // for a capture: where it was taken

  Stats stats;
  std::map<std::string, uint64_t> ran_on_host;  // calls of libraries and built-in operators, by name
  std::map<std::string, uint64_t> allowances;   // uses of the rules that let something pass, by name
  uint64_t processes = 0;
  uint64_t suppressed = 0;       // distinct findings
  uint64_t expected = 0;         // the same, of those that tests declared
  std::optional<int> exit_code;  // the program's own; 128 + N after signal N
  int status = 0;                // warpgrind's
  bool finished = true;          // false for the placeholder that stands in a report file until a run has ended

  bool complete() const { return gaps.empty() && skipped.empty(); }
  /// How many reasons there are why something that the user wanted checked was not.
  uint64_t shortfalls() const { return gaps.size() + skipped.size() - chosen_skips; }
  uint64_t count(Severity severity) const;
};

/// Whether the site is in a kernel, as opposed to host code.
bool is_device_site(const Site& site);

/// The names of the checks that are on, or off.
std::vector<std::string> check_names(const CheckSet& checks, bool on = true);
/// Those that every launch of the run gets. On a GPU, the others need the engine or are left out.
CheckSet checks_of_all_launches(const RunOptions& options);
/// The member of `checks` that is called `name`, or null.
bool* find_check(CheckSet& checks, std::string_view name);

}  // namespace wg::report
