// Finds the loads from tensor memory that need no tcgen05.wait::ld.
//
// The manual asks for that wait before the columns are handed back. But a thread that has stored something computed
// from a load, or branched on it, has seen the load end, and many kernels rely on that. Such a load counts as
// synchronous if the thread tells nobody anything before then.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// Sets Detail::settled. The blocks must have been ordered.
void find_settled_loads(Listing& listing);

}  // namespace wg::engine
