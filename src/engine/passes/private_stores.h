// Stores that may go to the thread's own stack, where no other thread can see them.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// Sets each store's `may_be_private`. That is false for a generic address only if it is made from the kernel's
/// parameters and the addresses of variables.
void find_private_stores(Listing& listing);

}  // namespace wg::engine
