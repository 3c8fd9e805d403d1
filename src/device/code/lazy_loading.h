// A GPU loads each kernel when the program first uses it. The host goes on meanwhile, but the load waits for the
// kernels that are running on the device, and all later kernels wait for the load. So a kernel that spins until a
// later one sets a flag never ends, if some kernel is used for the first time between their launches.
//
// Here nothing waits for a load. Instead, a warning says when a kernel polled a word that a kernel from behind a load
// wrote, while both were running.
#pragma once

#include <string>

#include "device/model/call.h"
#include "device/model/context.h"

namespace wg::device {

/// Call it while the model starts, after the stream check has subscribed, which takes the footprints.
void watch_lazy_loading();

/// A GPU would load this kernel now.
void note_lazy_load(Call& call, const Context& context, const std::string& mangled_name);

}  // namespace wg::device
