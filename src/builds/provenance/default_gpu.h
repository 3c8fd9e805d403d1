#pragma once

#include "builds/compat/compat.h"
#include "support/run_options.h"

namespace wg::builds {

/// The capability of the GPU that a run poses as without --arch.
inline int default_gpu() { return Arch::parse(RunOptions{}.arch).value_or(Arch{}).number; }

}  // namespace wg::builds
