// Launches on a GPU.
#pragma once

#include <span>
#include <vector>

#include "device/launch.h"
#include "device/tasks.h"
#include "gpu/suspect.h"
#include "gpu/visit.h"

namespace wg::gpu {

struct LaunchRequest {
  CUfunction function = nullptr;
  Dim3 grid, block;
  uint32_t dynamic_shared = 0;
  device::Arguments arguments;
  bool cooperative = false;
  std::span<const CUlaunchAttribute> attributes;
};

/// Passes the program's call on.
void launch(Visit& visit, CUstream stream, const LaunchRequest& request);

// Its steps, for the nodes of a graph.

/// Empty if they cannot be read.
std::vector<uint8_t> parameters_of(const Kernel& kernel, device::Arguments arguments);
/// Tells the model of the launch, and finds the buffers that it is given.
Suspect mirror_launch(device::Slot& slot, const KernelPtr& kernel, report::LaunchShape shape,
                      std::span<const uint8_t> parameters);
/// Makes the freed memory that the launches point into show an access. `before` is what the stream has waited for.
/// Returns the parts that could not be unmapped, and have been made canaries instead.
std::vector<Canary> set_traps(Visit& visit, const GpuStream& stream, std::span<Suspect> launches,
                              const order::Clock& before);

}  // namespace wg::gpu
