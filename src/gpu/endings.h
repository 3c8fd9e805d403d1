// The ends of tests, contexts and the process, before which all that is pending must be judged.
#pragma once

#include "gpu/hooked_call.h"

namespace wg::gpu {

/// Waits for the launches of every context, as far as they get, and looks at the canaries of all that is `live` too.
/// The model learns nothing from it.
void finish_work(HookedCall& hooked, bool live);
/// Arranges that for the exit, before the driver's own clean-up.
void finish_at_exit();
/// After every destructor.
void report_leaks_at_last();

/// Passes on a call that may end `context`, or else the primary context of `device`.
void end_context(HookedCall& hooked, CUcontext context);
void end_primary_context(HookedCall& hooked, CUdevice device, bool resets);

}  // namespace wg::gpu
