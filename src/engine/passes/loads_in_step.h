// Loads that the lanes of a warp make at the same moment on a GPU, since nothing can part them after their barrier:
//
//     bar.sync 0;  ld.shared.u64 x, [p];
#pragma once

#include "engine/ir/program.h"

namespace wg::engine {

/// Sets `in_step` of each load that control reaches only from an aligned barrier, with no branch on the way. For an
/// assembled function.
void find_loads_in_step(Function& function);

}  // namespace wg::engine
