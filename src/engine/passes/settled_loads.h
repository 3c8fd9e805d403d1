// Adds the tcgen05.wait::ld that a use of a loaded value implies.
//
// The manual asks for that wait before a load's columns are handed back. But a thread that has stored something
// computed from a load, or branched on it, has seen the load end, and many kernels rely on that.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// The blocks must have been ordered.
void settle_tensor_loads(Listing& listing);

}  // namespace wg::engine
