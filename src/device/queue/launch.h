// Runs kernels on the engine, in their streams.
#pragma once

#include <vector>

#include "device/code/launch_rules.h"
#include "device/code/library.h"
#include "device/model/call.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::device {

/// Validates it first.
void launch(Call& call, Stream& stream, Function& function, LaunchConfig config, Arguments arguments);
/// Returns its stamp.
check::CommandStamp enqueue(Submission& submission, KernelWork work, std::vector<check::Overlap> overlaps = {});

}  // namespace wg::device
