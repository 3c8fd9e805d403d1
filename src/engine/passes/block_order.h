// Puts a function's code in the order in which the scheduler wants it.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// Resolves labels, drops unreachable code, and orders the rest so that only loops branch backwards, each from its last
/// operation.
void order_blocks(Listing& listing);

}  // namespace wg::engine
