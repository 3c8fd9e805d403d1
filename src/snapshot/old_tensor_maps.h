// Captures from commit 3f0b778 hold tensor maps in a layout of warpgrind's own, which ends in a mark.
#pragma once

#include "snapshot/snapshot.h"

namespace wg::snapshot {

/// Rewrites those in the parameters and the buffers into the hardware's layout.
void upgrade_tensor_maps(Snapshot& snapshot);

}  // namespace wg::snapshot
