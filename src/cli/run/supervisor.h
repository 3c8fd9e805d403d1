#pragma once

#include <optional>

#include "cli/run/collector.h"
#include "cli/run/program.h"
#include "cli/run/replayed_input.h"

namespace wg::cli {

/// How often a collector looks for new records.
constexpr std::chrono::milliseconds kPollInterval{20};

/// Sees each run of the program to its end: passes signals on, keeps the time limit, feeds the collector, and waits for
/// the children that outlive it.
class Supervisor {
 public:
  Supervisor(const RunSettings& settings, Collector& collector);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  /// If warpgrind fails in the middle of a run, that run's processes end with it.
  ~Supervisor();

  /// Returns the program's exit status, as a shell would give it. Throws std::system_error if it cannot start.
  int run(ProgramStart start);

  /// Whether the time ran out or the user asked to stop, so that no more runs should start.
  bool stopped() const { return timed_out_ || stop_.signal != 0; }

  /// If Ctrl-C ended the program, ends this process the same way, so that a shell's loop stops too.
  void pass_on_interrupt(int status) const;

 private:
  void step();
  void reap();
  void wait_for_children();
  void kill_all();

  const RunSettings& settings_;
  Collector& collector_;
  HeldSignals signals_;
  std::optional<ReplayedInput> input_;
  Clock::time_point started_ = Clock::now();
  pid_t program_ = 0;
  std::optional<int> wait_status_;
  bool has_children_ = false;
  bool timed_out_ = false;
  HeldSignals::Arrival stop_;
};

}  // namespace wg::cli
