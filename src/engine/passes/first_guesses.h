// The load that starts a compare-and-swap loop.
//
// The CUDA guide's own atomicAdd for doubles reads its first guess with a plain load, while other threads swap the
// word. A stale guess only costs one more turn of the loop, so such a load counts as relaxed, and does not race with
// the swaps.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/ir/listing.h"

namespace wg::engine {

/// The offsets of the arguments that a function compares in a swap. Under -G, `atomicCAS` is such a function.
using ComparedArguments = std::vector<uint32_t>;

/// Makes a load relaxed if its result is the compared operand of a swap of the same word, and a loop repeats such a
/// swap until it succeeds. `functions` has what this has returned for each function of the program so far. The
/// addresses of a `debug` build go through memory, and are taken to agree. For an ordered listing.
ComparedArguments relax_first_guesses(Listing& listing, std::span<const ComparedArguments> functions, bool debug);

}  // namespace wg::engine
