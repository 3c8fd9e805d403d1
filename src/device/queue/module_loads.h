// On a GPU, cuModuleLoad and cuModuleUnload return only when the running kernels have ended. So a kernel that waits for
// something which the calling thread does later never ends, or gives up.
#pragma once

#include "device/model/call.h"

namespace wg::device {

/// Call it while the model starts, after the stream check has subscribed, which takes the footprints.
void watch_module_loads();

/// Waits for those that read flags, since no other can tell. CUDA does not promise the wait, so it orders nothing.
void wait_for_running_kernels(Call& call);

}  // namespace wg::device
