// Says of each access which pointer among the kernel's parameters it goes through, and which loads steer it.
//
//     if (flags[i]) out[index[i]] = 1;
//
// The store's address is an offset from `out`. It is computed from what the load of `index[i]` gave, and the load of
// `flags[i]` decides whether the store is made. Checks use the first fact to bound an access by its own argument, and
// the other two to name whoever wrote the bytes that misled the kernel.
//
// Values are followed through registers, and through a broadcast in shared memory. Loads from one place in the source
// share a bit, and the first 32 such places of a function get one.
#pragma once

#include "engine/ir/program.h"

namespace wg::engine {

/// Fills in Detail::provenance for an ordered listing, and adds its writes to Program::written_parameters.
void find_provenance(Listing& listing, Program& program);

}  // namespace wg::engine
