// Small things that all kernels use.
#pragma once

#include "attention.h"

// Everything is inlined: a register array that is passed to a real call moves to local memory.
#define DEVICE __device__ __forceinline__

namespace attention {

constexpr int kWarpSize = 32;
constexpr unsigned kAllLanes = 0xffffffff;
constexpr float kLog2E = 1.44269504f;

__host__ __device__ constexpr int divide_up(int count, int step) { return (count + step - 1) / step; }

#ifdef __CUDACC__
DEVICE int lane_index() { return threadIdx.x % kWarpSize; }

/// The shuffle shows the compiler that all lanes agree, so what follows from this can use uniform registers.
DEVICE int warp_index() { return __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0); }

/// The rows of one head of one sequence, from some row on.
template <class T>
struct Rows {
  T* first;
  int64_t stride;
  int count;  // how many are left in the sequence: less than a tile at its end

  DEVICE T* operator[](int row) const { return first + row * stride; }
  DEVICE Rows from(int row) const { return {(*this)[row], stride, count - row}; }
};

template <class T>
DEVICE Rows<T> rows_in(const Tensor& tensor, int batch, int head, int length) {
  T* first = static_cast<T*>(tensor.data) + batch * tensor.batch_stride + head * tensor.head_stride;
  return {first, tensor.row_stride, length};
}
#endif

}  // namespace attention
