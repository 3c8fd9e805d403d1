// Picks a quicker handler for the loads whose address does not depend on threadIdx.x.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// For an ordered listing.
void find_uniform_loads(Listing& listing);

}  // namespace wg::engine
