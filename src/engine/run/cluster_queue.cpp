#include "engine/run/cluster_queue.h"

#include <algorithm>

#include "support/mix_bits.h"

namespace wg::engine {
namespace {

constexpr uint64_t kLongestClaim = 128;  // neighbouring blocks touch neighbouring memory
constexpr uint64_t kShuffleWindow = 64;
constexpr uint64_t kCancelsInSmallGrid = 3;

}  // namespace

ClusterQueue::ClusterQueue(const Grid& grid, uint64_t seed, size_t most_workers)
    : grid(grid),
      seed(seed),
      most_workers(most_workers),
      count(grid.spec.sampled_clusters != 0 ? grid.spec.sampled_clusters : grid.clusters.volume()),
      capacity(grid.spec.cooperative ? count
                                     : std::max<uint64_t>(grid.spec.resident_blocks / grid.spec.cluster.volume(), 1)) {}

ClusterQueue::Claim ClusterQueue::claim() {
  const uint64_t end = grid.asserted ? std::min(capacity, count) : count;
  const uint64_t next = next_turn.load(std::memory_order_relaxed);
  if (next >= end) return {};
  // Blocks that may wait for each other are handed out one by one, so that none waits for one that has not started.
  const uint64_t share = (end - next) / (4 * most_workers);
  const uint64_t turns = grid.program.polls() ? 1 : std::clamp<uint64_t>(share, 1, kLongestClaim);
  const uint64_t first = next_turn.fetch_add(turns);
  return {first, std::min(first + turns, end)};
}

uint64_t ClusterQueue::cluster_for(uint64_t turn) const {
  if (count < grid.clusters.volume() && !grid.program.polls() && turn != 0) {
    return static_cast<uint64_t>(static_cast<unsigned __int128>(turn) * (grid.clusters.volume() - 1) / (count - 1));
  }
  if (seed == 1) return turn;
  // Only clusters that a GPU holds together change places, so that waiting for an earlier one still ends.
  const uint64_t window = std::min(capacity, kShuffleWindow);
  const uint64_t first = turn / window * window;
  const uint64_t size = std::min(window, count - first);
  const uint64_t shift = seed == 2 ? 0 : mix_bits(seed ^ (first << 20)) % size;
  const uint64_t rotated = (turn - first + shift) % size;
  return first + (seed % 2 == 0 ? size - 1 - rotated : rotated);
}

uint64_t ClusterQueue::cancels_for(uint64_t cluster) const {
  if (grid.spec.cooperative) return 0;  // all its clusters start at once
  const uint64_t usual = std::max((count - 1) / capacity, std::min(count / 2, kCancelsInSmallGrid));
  return seed == 1 ? usual : mix_bits(seed ^ (cluster << 20)) % (2 * usual + 1);
}

}  // namespace wg::engine
