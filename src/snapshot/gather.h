// Finds the memory that a launch can reach.
#pragma once

#include "memory/address_space.h"
#include "snapshot/snapshot.h"
#include "support/function_ref.h"

namespace wg::snapshot {

/// Fills in `bytes`, for which there is room, and `undefined`.
using ReadBuffer = FunctionRef<void(Buffer& buffer, memory::Allocation* allocation)>;

/// `snapshot.buffers` has the module's variables, still without contents. This adds each allocation that the parameters
/// point into, and each that those do in turn, and reads them all. `allocation` is null for the variables. The caller
/// holds the address space.
void gather(Snapshot& snapshot, const memory::AddressSpace& memory, ReadBuffer read);

}  // namespace wg::snapshot
