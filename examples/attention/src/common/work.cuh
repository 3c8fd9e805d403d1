// Which block computes what.
#pragma once

#include "common/mask.cuh"

namespace attention {

struct Place {
  int batch, head, tile;
};

/// For a grid with one block for each tile of each head, where a causal mask makes tile 0 the longest job. Long jobs
/// should start first, so that the GPU does not end on one. But only a few heads' data fit in L2. So heads go in small
/// groups, and each group in the order of its tiles.
DEVICE Place place_of_block(int block, int batch, int heads, int tiles) {
  constexpr int kGroup = 4;
  const int first = block / tiles / kGroup * kGroup, size = min(kGroup, batch * heads - first);
  const int rest = block - first * tiles, head = first + rest % size;
  return {head / heads, head % heads, rest / size};
}

/// A backward block owns a tile of keys, and takes a step for each tile of queries that sees it, in each query head
/// that shares it. So it sums dK and dV alone, in registers.
///
/// Steps go from the last queries to the first. Under any mask, a block then reaches a tile no earlier than the block
/// of the keys before its own, so a deterministic pass seldom waits.
template <int kQueryTile, int kKeyTile>
class BackwardWork {
 public:
  struct Step {
    int number, head, first_query;
  };

  static int blocks(const Problem& problem) {
    return problem.batch * problem.key_heads * divide_up(problem.keys, kKeyTile);
  }

  DEVICE BackwardWork(const Problem& problem, const Mask& mask, int block)
      : mask_(mask),
        place_(place_of_block(block, problem.batch, problem.key_heads, divide_up(problem.keys, kKeyTile))),
        group_(problem.query_heads / problem.key_heads),
        query_tiles_(mask.query_tiles<kQueryTile, kKeyTile>(first_key())) {}

  DEVICE int batch() const { return place_.batch; }
  DEVICE int key_head() const { return place_.head; }
  DEVICE int first_key() const { return place_.tile * kKeyTile; }
  DEVICE int steps() const { return query_tiles_.size() * group_; }

  DEVICE Step first_step() const { return {0, key_head() * group_, (query_tiles_.end - 1) * kQueryTile}; }

  DEVICE Step after(Step step) const {
    if (step.head + 1 < (key_head() + 1) * group_) return {step.number + 1, step.head + 1, step.first_query};
    return {step.number + 1, key_head() * group_, step.first_query - kQueryTile};
  }

  /// How many blocks add to this step's dQ before this one, in a deterministic pass.
  DEVICE int turn(Step step) const {
    return place_.tile - mask_.key_tiles<kQueryTile, kKeyTile>(step.first_query).begin;
  }

 private:
  const Mask& mask_;
  Place place_;
  int group_;
  Range query_tiles_;
};

}  // namespace attention
