// What the debugger shows of tensor memory.
#pragma once

#include "debugger/live/view.h"
#include "debugger/wire/protocol.h"

namespace wg::debugger {

/// The allocations of all running blocks.
Reply tensor_allocations(const Threads& threads);
/// The cells of the selected thread's block, from the address that the request's expression gives.
Reply tensor_cells(View& view, const Request& request);

}  // namespace wg::debugger
