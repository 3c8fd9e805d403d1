#pragma once

#include <span>

#include "check/stream/reaches.h"
#include "device/model/work.h"
#include "gpu/hooked_call.h"

namespace wg::gpu {

/// Tells the model of work that the GPU is about to be given. `command` may be null.
check::CommandPtr mirror_work(device::Submission& submission, check::Command::Kind kind,
                              std::shared_ptr<check::Command> command, std::span<const check::Reach> reaches = {});
/// The same, for a place in the stream that holds nothing to check.
check::CommandPtr mirror_marker(HookedCall& hooked, const GpuStream& stream,
                                check::Command::Kind kind = check::Command::Kind::kMarker);

}  // namespace wg::gpu
