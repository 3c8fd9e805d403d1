// The GPU's own times for the timeline, from a pair of events round each call.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "check/stream/command.h"
#include "gpu/driver.h"

namespace wg::gpu {

class Stopwatch {
 public:
  /// Sets the GPU's clock against the host's, on a stream that is idle.
  explicit Stopwatch(CUstream idle);

  struct Lap {
    CUevent start, end;
    std::vector<check::CommandPtr> commands;  // each gets the time of the whole
  };

  /// Its events have yet to be recorded. The context must be current.
  Lap new_lap(std::vector<check::CommandPtr> commands) { return {new_event(), new_event(), std::move(commands)}; }
  /// Both have been recorded.
  void add(Lap lap);
  /// Gives the timeline the times of what has run.
  void harvest();

 private:
  CUevent new_event();

  CUevent anchor_ = nullptr;
  int64_t anchor_time_ = 0;
  std::deque<Lap> laps_;
  std::vector<CUevent> spare_;
};

}  // namespace wg::gpu
