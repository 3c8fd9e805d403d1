// Stores of a value that a butterfly reduction has left in several lanes.
//
//     for (int bit = 16; bit > 0; bit /= 2) sum += __shfl_xor_sync(~0U, sum, bit);
//     partial[warp] = sum;
//
// Every lane has added up the same terms, and all store to one word. Their values may still differ in the last bits,
// because a fused multiply-add does not round the lane's own product. Each of them is a right answer.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// Sets each store's `reduced_bits`: the bits of a lane's number over which its value has been reduced.
void find_reduced_stores(Listing& listing);

}  // namespace wg::engine
