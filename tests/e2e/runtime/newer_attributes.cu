//@ scenarios: default_mode other_mode
//@ [other_mode] incomplete: need a driver newer than CUDA 13.0
#include "scenarios.h"

__global__ void idle() {}

static cudaError_t launch_with_mode(int mode) {
  constexpr int kSharedMemoryMode = 18;  // cudaLaunchAttributeSharedMemoryMode, which CUDA 13.0 lacks
  cudaLaunchAttribute attribute{static_cast<cudaLaunchAttributeID>(kSharedMemoryMode)};
  memcpy(&attribute.val, &mode, sizeof mode);
  const cudaLaunchConfig_t config{1, 1, 0, nullptr, &attribute, 1};
  return cudaLaunchKernelEx(&config, idle);
}
SCENARIO(default_mode) { OK(launch_with_mode(0)); }
SCENARIO(other_mode) { EXPECT(launch_with_mode(1) == cudaErrorNotSupported); }
