// Leaks on a GPU.
//
// NVIDIA's runtime shuts down before the destructors of the program's oldest static objects run, and then passes none
// of their frees on. So at the exit, an allocation is a leak only if no static object leads to its address.
#pragma once

#include "gpu/hooked_call.h"

namespace wg::gpu {

/// Call it when the handler for the exit is registered.
void note_early_objects();
/// Clears Details::may_leak for all but those. A program that uses the driver itself may still free them.
void find_leaks_at_exit(HookedCall& hooked, int exit_status);

}  // namespace wg::gpu
