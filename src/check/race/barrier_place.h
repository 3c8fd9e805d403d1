// Where a barrier can go so that it orders two accesses of one function.
#pragma once

#include "engine/simt/threads.h"

namespace wg::check {

/// Who must reach the barrier. For kPartOfWarp that is a whole warp too, but only some of its lanes made the accesses.
enum class Meeting : uint8_t { kBlock, kWarp, kPartOfWarp };

struct BarrierPlace {
  report::Stack before;      // empty if no place is known that all threads reach
  bool comes_round = false;  // the first access follows the second again, so one barrier is not enough
};

/// `first` and `second` are the line sites of two accesses in the frame, in the order that they should have.
BarrierPlace place_barrier(const engine::Frame& frame, engine::Site first, engine::Site second, Meeting meeting);

}  // namespace wg::check
