// Where the rows of the operand of a wgmma or a tcgen05 instruction lie in shared memory (PTX ISA, "Matrix Descriptor
// Format" and "Shared Memory Matrix Layout"). A core matrix is 8 rows of 16 bytes, which is one fragment of a wgmma.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/simt/events.h"

namespace wg::engine::matrix {

constexpr uint32_t kRowBytes = 16;

/// Which fragments of a matrix one operation of a warp reads.
struct Fetch {
  uint8_t first_tile, chunks, count;
  bool is_a, transposed;
  uint8_t warp = 0;                  // in its warpgroup; it matters only for A
  bool is_fifth_generation = false;  // its descriptor has two more modes
  uint8_t core_rows = 8;             // the others repeat these

  bool operator==(const Fetch&) const = default;
};

using RowAddresses = std::array<uint32_t, 8>;

/// Its addresses count from a base, so that one plan serves every stage of a pipeline.
struct FetchPlan {
  uint64_t descriptor = 0;
  Fetch fetch{};
  std::vector<RowAddresses> cores;  // in the order of Operands
  uint32_t lowest = 0, highest = 0;
  /// The same bytes as a few long pieces, for the observers.
  std::vector<uint32_t> pieces;
  uint32_t piece_bytes = 0;
};

/// Good until the thread's next call.
const FetchPlan& plan_fetch(uint64_t descriptor, Fetch fetch, uint32_t& base);

/// Shows the observers a bulk read of the plan's pieces. `access` has all but its bytes and lanes.
void announce_pieces(Context& context, Access& access, uint32_t base, const FetchPlan& plan, uint32_t staged_at);

}  // namespace wg::engine::matrix
