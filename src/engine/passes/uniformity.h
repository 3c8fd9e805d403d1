// Uses what is the same in many threads.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// Gives a quicker handler to the loads at which a warp's lanes all have one address, and marks the branches that a
/// whole block takes together. For an ordered listing.
void find_uniform(Listing& listing);

}  // namespace wg::engine
