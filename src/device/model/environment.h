// The variables of CUDA's own that change what a program sees. docs/reference/cuda-api.md lists the harmless ones.
#pragma once

#include <string_view>

#include "device/model/status.h"

namespace wg::device {

struct VisibleDevices {
  int count = 0;
  Status failure = Status::kSuccess;  // of every call that needs a device, if there is none
  bool wants_more = false;            // the list starts with a device that a larger machine would have
};

/// What a value of CUDA_VISIBLE_DEVICES leaves of `devices`.
VisibleDevices visible_devices(std::string_view list, int devices);

/// CUDA_MODULE_LOADING.
bool loads_lazily();
/// CUDA_LAUNCH_BLOCKING.
bool launches_block();

}  // namespace wg::device
