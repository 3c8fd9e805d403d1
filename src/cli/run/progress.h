// The lines that tell how a long run is getting on.
#pragma once

#include <chrono>
#include <string>

#include "cli/run/outputs.h"
#include "report/spool.h"

namespace wg::cli {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

class ProgressLines {
 public:
  ProgressLines(const RunSettings& settings, const Log& log);

  void take(report::Progress progress);
  /// The launch that is running, if it has run for long enough to say so; else null.
  const report::Progress* launch() const;
  /// Writes a line if one is due. A test runner shows its own progress, so with one only a long launch gets a line.
  void show(uint64_t launches, uint64_t seed, bool has_runner);

 private:
  const RunSettings& settings_;
  const Log& log_;
  Clock::time_point started_ = Clock::now(), heard_at_;
  Seconds next_;
  report::Progress latest_;
  uint64_t launches_shown_ = 0;
};

}  // namespace wg::cli
