// What the programs on cuBLAS share. Every array in them ends at its last element, so a routine that claimed one byte
// more would be reported.
#pragma once

#include <cublas_v2.h>

#include "buffers.h"

constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, C = CUBLAS_OP_C;
constexpr float kOne = 1, kZero = 0;

cublasHandle_t new_handle(cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST) {
  cublasHandle_t handle;
  DO(cublasCreate(&handle));
  DO(cublasSetPointerMode(handle, mode));
  return handle;
}

const cublasHandle_t h = new_handle(), on_device = new_handle(CUBLAS_POINTER_MODE_DEVICE);

/// Where element `i` of a vector of `n` lies.
int place(int i, int n, int increment) { return (increment < 0 ? i + 1 - n : i) * increment; }
int extent(int n, int increment) { return (n - 1) * abs(increment) + 1; }

template <class Compute>
auto gemm_ex(cudaDataType in, cudaDataType out, Compute compute) {
  return [=](auto h, auto on_a, auto on_b, int m, int n, int k, auto alpha, auto a, int lda, auto b, int ldb, auto beta,
             auto c, int ldc) {
    return cublasGemmEx(h, on_a, on_b, m, n, k, alpha, a, in, lda, b, in, ldb, beta, c, out, ldc, compute,
                        CUBLAS_GEMM_DEFAULT_TENSOR_OP);
  };
}

/// Pointers to `count` arrays that lie `stride` apart.
struct Pointers : Unwritten<float*> {
  Pointers(float* first, int stride, int count) : Unwritten(count) {
    std::vector<float*> all;
    for (int index = 0; index < count; ++index) all.push_back(first + index * stride);
    set(all);
  }
  void** untyped() const { return reinterpret_cast<void**>(at); }
};
