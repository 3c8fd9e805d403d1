// Deals the forward pass's tiles of queries to blocks that stay on their SMs.
#pragma once

#include <algorithm>

#include "common/work.cuh"

namespace attention::sm90a {

/// Tiles are dealt a head at a time, so that its K and V stay in L2. A causal mask makes later tiles longer. So a
/// head's go last, first, second last, second and so on, and a block is dealt two at once: every hand is then as long,
/// and no counter in global memory is needed to even out the work.
class Schedule {
 public:
  Schedule(const Problem& problem, int query_tile, int multiprocessors)
      : heads_(problem.query_heads),
        tiles_(divide_up(problem.queries, query_tile)),
        jobs_(problem.batch * heads_ * tiles_),
        hand_((problem.causal || problem.window_right != kUnlimited) && jobs_ > multiprocessors ? 2 : 1),
        blocks_(std::min(divide_up(jobs_, hand_), multiprocessors)) {}

  int blocks() const { return blocks_; }

  template <class Body>
  DEVICE void for_each_own_tile(Body body) const {
    for (int job = blockIdx.x * hand_; job < jobs_; job = after(job)) {
      const int head = job / tiles_, position = job % tiles_;
      body(Place{head / heads_, head % heads_, position % 2 ? position / 2 : tiles_ - 1 - position / 2});
    }
  }

 private:
  DEVICE int after(int job) const { return (job + 1) % hand_ ? job + 1 : job + 1 + (blocks_ - 1) * hand_; }

  int heads_, tiles_, jobs_, hand_, blocks_;
};

}  // namespace attention::sm90a
