// The GPU's own times for the timeline, from a pair of events round each call.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "gpu/ordering.h"

namespace wg::gpu {

class Stopwatch {
 public:
  /// Sets the GPU's clock against the host's, on a stream that is idle.
  explicit Stopwatch(CUstream idle);

  /// Passes the program's call on. Each of `operations` gets the time of the whole.
  bool time(Visit& visit, const GpuStream& stream, std::vector<OperationPtr> operations);
  /// Gives the timeline the times of what has run.
  void harvest();

 private:
  struct Lap {
    CUevent start, end;
    std::vector<OperationPtr> operations;
  };

  CUevent new_event();

  CUevent anchor_ = nullptr;
  int64_t anchor_time_ = 0;
  std::deque<Lap> laps_;
  std::vector<CUevent> spare_;
};

/// Passes the program's call on, and times it if there is a timeline. Returns whether it succeeded.
bool pass_timed(Visit& visit, const GpuStream& stream, std::vector<OperationPtr> operations);

}  // namespace wg::gpu
