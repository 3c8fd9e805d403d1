// The loops of an ordered listing, in which each is a run of operations that ends in a backward branch.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/ir/listing.h"

namespace wg::engine {

struct LoopMap {
  explicit LoopMap(const Listing& listing);

  std::vector<bool> inside;               // for each operation: whether some loop holds it
  std::vector<uint32_t> exit_conditions;  // the registers that decide whether a loop goes round again
};

}  // namespace wg::engine
