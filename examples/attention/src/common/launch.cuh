// From a problem's run-time type and head size to a running kernel.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "passes.h"

namespace attention {

/// Calls `body.operator()<T, kHeadSize>()`.
template <class Body>
void with_type_and_head_size(const Problem& problem, Body body) {
  const auto with_type = [&]<int kHeadSize>() {
    if (problem.type == Type::kFloat16) return body.template operator()<__half, kHeadSize>();
    return body.template operator()<__nv_bfloat16, kHeadSize>();
  };
  if (problem.head_size == 64) return with_type.template operator()<64>();
  return with_type.template operator()<128>();
}

struct Grid {
  int blocks;
  int threads;
  int shared_bytes = 0;
};

template <class... Parameters>
void launch(void (*kernel)(Parameters...), Grid grid, cudaStream_t stream, const Parameters&... parameters) {
  if (grid.blocks == 0) return;
  // A kernel must ask for more than 48 KiB, on each device.
  check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes));
  kernel<<<grid.blocks, grid.threads, grid.shared_bytes, stream>>>(parameters...);
  check_cuda(cudaGetLastError());
}

}  // namespace attention
