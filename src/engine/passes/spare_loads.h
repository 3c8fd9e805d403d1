// Loads whose value some threads never use.
//
// Where a tile is smaller than its block, Triton gives each element to several threads. All of them load it and compute
// with it, but only one passes the guard of the store:
//
//     ld.global.f32 x, [p];  add.f32 y, x, 1.0;  @first_copy st.global.f32 [p], y;
//
// The other threads' loads race with that store, and nothing comes of it. If they did use the value, as when it is
// spread over a larger tile, the race would be real.
//
// A wgmma always has 64 rows, 16 for each warp. With a shorter tile, the last warps multiply whatever follows it in
// shared memory, such as a stage that is being refilled, and store nothing.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// Gives such loads Trait::kSpare, and sets their `idle_bits`: nothing depends on what they load in a thread whose
/// %tid.x has one of those bits. A wgmma's fetches get only the bits, and only those of whole warps. For an ordered
/// listing.
void find_spare_loads(Listing& listing);

}  // namespace wg::engine
