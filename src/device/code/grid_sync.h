#pragma once

#include <string>
#include <vector>

namespace wg::device {

/// Adds a unit that defines the device runtime's grid barrier, if one of `units` calls it, as numba's kernels do.
/// NVIDIA's own is in libcudadevrt.a, which has no PTX for the GPUs that warpgrind poses as.
void add_grid_sync(std::vector<std::string>& units);

}  // namespace wg::device
