// Happens-before between a grid and the grids that it launches, and their descendants: a *family*.
//
// To the order and race checks a family is one large launch. Its grids run one after the other, but their blocks are
// numbered together, and they share one history of global memory and one set of flags. A grid's threads start by
// knowing what the launching thread knew, and all of the grids that its stream has waited for:
//
//     data[threadIdx.x] = 1;                  // block 0 of the family
//     if (threadIdx.x == 0) child<<<1, 64>>>(data);   // block 1, which knows only thread 0's store
//
// So the child races with the other 63 stores, although they ran first here, and a barrier before the launch cures it.
// device/queue/child_grids.h says which grid waits for which.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "check/order/clock.h"
#include "engine/simt/context.h"
#include "engine/simt/launch_spec.h"
#include "support/attachments.h"

namespace wg::check {

class Family {
 public:
  struct Member {
    uint32_t first_block = 0;
    engine::LaunchSpec spec;  // without its parameters
  };

  /// Returns the number of its first block, which is a multiple of its cluster's size. Throws Unsupported.
  uint32_t add(const engine::LaunchSpec& spec);
  const Member& member_of(uint32_t block) const;

  Attachments<Family> attached;  // what a check keeps from one grid to the next

 private:
  std::deque<Member> members_;
  uint64_t blocks_ = 0;
};

/// A grid's place in its family.
struct Kin {
  std::shared_ptr<Family> family;
  /// Before it runs, what it comes after. When it has ended, that and all that it did or learned.
  Clock known;
  uint32_t first_block = 0;
};

/// What a grid, or an event, comes after by being enqueued by this thread. It is empty if the launch is not checked.
Clock known_at_call(const engine::Context& context, unsigned lane);

}  // namespace wg::check
