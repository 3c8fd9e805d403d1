// Hands out a launch's clusters to its workers.
#pragma once

#include <atomic>
#include <cstdint>

#include "engine/simt/grid.h"

namespace wg::engine {

struct ClusterQueue {
  /// Turns that one worker has taken, and will start in order.
  struct Claim {
    uint64_t next = 0, end = 0;

    bool empty() const { return next >= end; }
  };

  ClusterQueue(const Grid& grid, uint64_t seed, size_t most_workers);

  /// Empty if no turn is left.
  Claim claim();
  /// The cluster that starts in turn `turn`. Seed 1 keeps them in ascending order. A sample is spread evenly from
  /// the first to the last; but where blocks may wait for earlier ones, it is the first few.
  uint64_t cluster_for(uint64_t turn) const;
  /// How many clusters that one may cancel, with clusterlaunchcontrol, before its requests fail.
  ///
  /// A request may fail at any time, and succeeds on a GPU that is busy with other work even if the grid is small. So
  /// every grid has both: clusters that go round their loop often enough to reuse their buffers, and several clusters,
  /// whose work the race check compares. A large grid starts about as many as the GPU holds. Other seeds vary it.
  uint64_t cancels_for(uint64_t cluster) const;

  const Grid& grid;
  const uint64_t seed;
  const size_t most_workers;
  const uint64_t count;     // of the clusters that run
  const uint64_t capacity;  // those that the real GPU holds at once

  alignas(64) std::atomic<uint64_t> next_turn = 0;
  std::atomic<uint64_t> extra_resident = 0;  // clusters beyond each worker's first
  alignas(64) std::atomic<bool> slice_over = false;
  std::atomic<int> busy_workers = 0;
};

}  // namespace wg::engine
