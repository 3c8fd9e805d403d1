// The calls that a kernel can make of the device runtime. Their statuses are those of an H100.
#pragma once

#include <mutex>

#include "device/queue/grid_runtime.h"
#include "engine/isa/runtime_calls.h"

namespace wg::device {

/// The runtime API's name and text for a cudaError_t. It sets them before any launch.
inline const char* (*name_of_error)(int) = nullptr;
inline const char* (*text_of_error)(int) = nullptr;

class RuntimeTable final : public engine::DeviceRuntime {
 public:
  RuntimeTable(const ChildGrids& family, Context& context) : grid(family, context) {}

  uint64_t call(const engine::RuntimeCall& call) override;

  GridRuntime grid;

 private:
  std::mutex mutex_;
};

}  // namespace wg::device
