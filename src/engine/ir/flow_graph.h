// Basic blocks, and the registers that are live on entry to each.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/ir/listing.h"

namespace wg::engine {

struct BasicBlock {
  uint32_t first = 0, end = 0;
  std::vector<uint32_t> successors, predecessors;  // a kBranch lists its target first
};

/// For a listing whose branches name operations, and whose last operation does not fall through.
std::vector<BasicBlock> find_blocks(const Listing& listing);

/// Calls `visit(reg, block)` once for each block that may read the value with which it finds a register, or lead to
/// one that does. A guarded write does not end a value's life.
void for_each_live_in(const Listing& listing, const std::vector<BasicBlock>& blocks,
                      FunctionRef<void(uint32_t reg, uint32_t block)> visit);

}  // namespace wg::engine
