// The kernels that a grid may launch.
//
// A kernel calls the device runtime without the device lock. So all that a launch needs to know of its kernel is looked
// up beforehand, for every kernel whose address the module takes. A GPU loads those with their parent too.
#pragma once

#include <driver_types.h>

#include <cstdint>
#include <unordered_map>

#include "device/code/library.h"
#include "device/model/work.h"

namespace wg::device {

struct ChildKernel {
  KernelWork work;  // with no shape or arguments
  FunctionSettings settings;
  cudaFuncAttributes attributes{};
};

/// The parameters of the two kernels that carry out the device runtime's copies and memsets, as a GPU's do. The threads
/// of a row of blocks take a byte each, and those rows share out the rows of the box.
struct TransferParameters {
  struct Side {
    uint64_t first = 0, pitch = 0, slice_rows = 0;
  };

  Side to, from;  // a memset has its value in `from.first`
  Extent extent;
};

struct ChildKernels {
  ChildKernels(Call& call, const KernelWork& parent);

  std::unordered_map<uint64_t, ChildKernel> by_address;
  ChildKernel copy, fill;
};

}  // namespace wg::device
