// Gives each virtual register its place in a frame.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/ir/listing.h"

namespace wg::engine {

struct RegisterRows {
  std::vector<uint32_t> offsets;  // for each virtual register
  std::vector<uint32_t> unset;    // the ones that can be read before they are written
  uint32_t bytes = 0;
};

/// Shares rows between registers that are never live together. No operation's result shares one with another operand.
RegisterRows assign_rows(const Listing& listing);

}  // namespace wg::engine
