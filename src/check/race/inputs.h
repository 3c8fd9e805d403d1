// The allocations that a launch only reads. Reads cannot race with each other, so those of an input need no history.
//
// An allocation is an input if a parameter points into it, and the code shows that every write goes through a parameter
// that points elsewhere, or to a variable (engine/passes/provenance.h). One write through any other pointer, such as
// one from memory, means that there are no inputs.
//
// That leaves one way to write an input: through another parameter, plus the distance between the two. So every write
// is still looked at, and each worker's first reads are recorded all the same. If such a write comes before any read
// has been left out, nothing is lost. If it comes later, the run is incomplete. Either way the kernel has no inputs
// again.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "check/common/checked_launch.h"

namespace wg::check {

class Inputs {
 public:
  explicit Inputs(const CheckedLaunch& launch);

  bool holds(const memory::Allocation& allocation) const {
    return std::find(allocations_.begin(), allocations_.end(), &allocation) != allocations_.end();
  }
  /// Whether a read of one may be left out. `reads` counts them for the worker.
  bool may_skip(uint64_t& reads) {
    if (++reads <= kRecordedReads) return false;
    if (reads == kRecordedReads + 1) {
      State unused = State::kUnused;
      state_.compare_exchange_strong(unused, State::kUsed);
    }
    return state_.load(std::memory_order_relaxed) == State::kUsed;
  }
  /// One of them is about to be written.
  void give_up();

 private:
  static constexpr uint64_t kRecordedReads = 2048;
  enum class State : uint8_t { kUnused, kUsed, kWritten };

  const CheckedLaunch& launch_;
  std::vector<const memory::Allocation*> allocations_;
  std::atomic<State> state_ = State::kUnused;
};

}  // namespace wg::check
