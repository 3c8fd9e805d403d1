// Takes in the records of a run as they arrive: resolves, suppresses, folds and prints them, and at the end gives the
// verdict. `warpgrind run` has one for all its processes; under `warpgrind env` each process starts its own.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "binary/symbols/symbolizer.h"
#include "cli/run/activity_reports.h"
#include "cli/run/outputs.h"
#include "cli/run/progress.h"
#include "cli/run/reasons.h"
#include "cli/run/scopes.h"
#include "cli/run/source_advice.h"
#include "report/render/suppressions.h"
#include "report/render/text.h"
#include "report/spool.h"

namespace wg::cli {

/// The files that `settings` name. Throws InputError.
report::Suppressions load_suppressions(const RunSettings& settings);

class Collector {
 public:
  /// `pid` is for the log file's name. Throws InputError for a suppressions or log file that cannot be used.
  Collector(const RunSettings& settings, report::Spool& spool, int pid);

  /// What arrives from now on belongs to the run with this seed.
  void begin_schedule(uint64_t seed);

  /// The process that warpgrind has started. While it is the only one, findings need not name it.
  void program_started(int pid) { program_pid_ = pid; }

  /// Handles a batch of records, and shows progress if that is due. Returns false if none were waiting.
  bool poll();

  /// Whether the process has made a CUDA call and not ended normally.
  bool is_checking(int pid) const { return open_.contains(pid); }
  bool has_begun() const { return report_.processes != 0; }
  bool has_gaps() const { return !report_.gaps.empty(); }

  void gap(report::Gap gap) { take(report::ScopedGap{std::move(gap)}); }
  void note(const std::string& text);
  /// Something went unchecked, which is no failure of warpgrind's. Unless the user has `chosen` that, the run cannot
  /// pass.
  void skipped(const std::string& what, bool chosen = false);
  /// The program exited by itself. The first status that is not 0 stands.
  void program_exited(int code);
  /// The program was killed; `pid` needs no other mention.
  void program_killed(int pid, int signal);
  void timed_out();

  // For the debugger, which hears of a finding before the report does.
  /// Whether it is neither suppressed nor shown already.
  bool is_news(report::Finding finding);
  /// Resolves it, and returns its text, which is then not printed again.
  std::string show_early(report::Finding& finding);
  void resolve(report::Stack& stack);

  /// Prints the summary and writes the report files. Returns the exit status, or nothing for the program's own.
  std::optional<int> finish();
  std::optional<int> program_status() const { return report_.exit_code; }

 private:
  void take(const report::Hello& hello);
  void take(const report::Goodbye& goodbye);
  void take(report::FirstFinding first);
  void take(const report::Repeat& repeat);
  void take(report::ScopedGap taken);
  void take(const report::Note& taken);
  void take(report::Progress progress) { progress_.take(std::move(progress)); }
  void take(const report::RanOnHost& ran) { report_.ran_on_host[ran.name] += ran.count; }
  void take(const report::Allowance& used) { report_.allowances[used.rule] += used.count; }
  void take(const report::Skipped& taken) {
    if (reasons_.admit(taken.what)) skipped(taken.what, taken.chosen);
  }
  void take(const report::RanOnGpu& gpu);
  void take(const report::Captured& captured);
  void take(report::activity::Batch batch) { activity_.take(std::move(batch)); }
  void take(const report::Question& question);
  void take(const report::Excuse& excuse) { scopes_.excuse(excuse); }
  void take(const report::Answer& /*answer*/) { ++spool_.header().lost_records; }  // only collectors write these

  /// Resolves it, and returns its fold id unless it is suppressed.
  std::optional<uint64_t> admit(report::Finding& finding);
  report::Witness witness_of(int pid);
  bool add_count(uint64_t id, uint64_t count);
  void add(report::Reported entry, bool told);
  bool has_runner() const { return spool_.header().scopes != 0; }
  /// Whether what a test runner shows in a test's output belongs in our own text too.
  bool repeats_runner() const;
  void release_scopes();
  std::optional<timeline::RaceText> race_text(uint64_t identity);
  void save_findings();
  void suspect_memory_limit();
  void account_for_losses();
  void account_for_abrupt_ends();
  void account_for_filters();
  void account_for_omissions();
  void account_for_repeats();
  void write_files_and_summary();
  std::optional<int> verdict() const;

  const RunSettings& settings_;
  report::Spool& spool_;
  report::Suppressions suppressions_;
  Log log_;
  report::Sources sources_;
  report::TextRenderer text_;
  binary::Symbolizer symbolizer_;
  SourceAdvice source_advice_{sources_, symbolizer_};
  report::RunReport report_;
  Scopes scopes_;
  ActivityReports activity_;
  ProgressLines progress_{settings_, log_};

  uint64_t seed_;
  std::string program_;                  // of the latest process to say hello
  std::map<int, report::Hello> hellos_;  // the latest of each pid
  int program_pid_ = 0;
  uint64_t earlier_processes_ = 0;         // of earlier schedules
  std::multiset<int> open_;                // processes
  std::map<uint64_t, uint64_t> fold_ids_;  // by FirstFinding::id
  std::map<uint64_t, size_t> positions_;   // in report_.findings, by fold id
  std::set<uint64_t> suppressed_, shown_early_;
  Reasons reasons_;
  std::set<std::string> advice_;  // held back until the summary
  std::array<size_t, 2> kept_{};  // findings, by severity
  bool cut_short_ = false, captured_ = false;

  Clock::time_point started_ = Clock::now();
  size_t findings_saved_ = 0;
  Seconds next_save_;
};

}  // namespace wg::cli
