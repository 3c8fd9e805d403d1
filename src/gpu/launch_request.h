#pragma once

#include <cstdint>
#include <span>

#include "device/code/launch_rules.h"
#include "gpu/driver.h"

namespace wg::gpu {

/// A launch as the program's call gives it.
struct LaunchRequest {
  CUfunction function = nullptr;
  Dim3 grid, block;
  uint32_t dynamic_shared = 0;
  device::Arguments arguments;
  bool cooperative = false;
  std::span<const CUlaunchAttribute> attributes;
};

}  // namespace wg::gpu
