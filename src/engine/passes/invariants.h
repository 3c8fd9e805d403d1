// Operations that give a warp the same values in every block: parameters, the thread's index, and what follows from
// those. A worker uses a block's frames again for the next one, so it runs these only when it makes them. In a short
// kernel they are a third of all operations.
#pragma once

#include <cstdint>

#include "engine/ir/listing.h"

namespace wg::engine {

/// For the ordered listing of a kernel. Moves those before its first branch to its start, keeps their rows for them,
/// and returns their number.
uint32_t hoist_invariants(Listing& listing);

}  // namespace wg::engine
