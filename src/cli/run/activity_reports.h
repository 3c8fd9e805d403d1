// Takes in what the processes of a run did, for --timeline, --launches and --coverage.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/run/outputs.h"
#include "timeline/render/coverage.h"
#include "timeline/render/trace.h"

namespace wg::cli {

class ActivityReports {
 public:
  using Resolver = std::function<void(report::Stack&)>;
  /// The finding with this identity as the report has it, or nothing if it has not.
  using RaceFinder = std::function<std::optional<timeline::RaceText>(uint64_t)>;

  ActivityReports(const RunSettings& settings, const Log& log, report::Sources& sources, Resolver resolve)
      : settings_(settings), log_(log), sources_(sources), resolve_(std::move(resolve)) {}

  void take(report::activity::Batch batch);

  /// By binary: the files that the kernels which it ran were compiled from.
  const std::map<std::string, std::set<std::string>>& kernel_sources() const { return kernel_sources_; }
  std::vector<std::string> notes() const;

  /// Writes the files that the settings name, and returns what went wrong with each that failed.
  std::vector<std::string> write_files(std::string_view arch, const RaceFinder& find_race);

 private:
  using Trace = timeline::Trace;

  void take(Trace& trace, report::activity::Process process);
  void take(Trace& trace, const report::activity::Lane& lane);
  void take(Trace& trace, report::activity::LaneName named);
  void take(Trace& trace, report::activity::HostStack stack);
  void take(Trace& trace, report::activity::Kernel kernel);
  void take(Trace& trace, report::activity::Operation operation);
  void take(Trace& trace, const report::activity::Started& started);
  void take(Trace& trace, const report::activity::Ended& ended);
  void take(Trace& trace, const report::activity::Order& order);
  void take(Trace& trace, const report::activity::Race& race);
  void take(Trace& trace, report::activity::Code code);
  void take(Trace& trace, const report::activity::Counts& counts);
  void take(Trace& trace, const report::activity::KernelSources& kernel);

  size_t number_of(const Trace& trace) const { return &trace - timeline_.traces.data(); }

  const RunSettings& settings_;
  const Log& log_;
  report::Sources& sources_;
  Resolver resolve_;

  timeline::Timeline timeline_;
  std::map<int, size_t> trace_of_;  // by pid: its latest, since exec keeps the number
  size_t operations_ = 0;
  std::map<std::pair<size_t, report::activity::Id>, report::activity::Operation> unlisted_;  // launches yet to start
  timeline::Coverage coverage_;
  std::map<std::string, std::set<std::string>> kernel_sources_;
  bool lacks_lines_ = false;
};

/// Empties the files, so that a path that cannot be written is known before the run and an old file never passes for
/// this run's. With --merge, a file that exists is kept. Throws InputError.
void reset_activity_files(const RunSettings& settings);

}  // namespace wg::cli
