// A word that a warp loads straight after a barrier, and that one thread then overwrites.
//@ scenarios: one_warp one_warp_ok two_warps after_a_branch other_words strict
#include "twins.h"

template <bool Bug> __global__ void count_down(int* out) {
  __shared__ int left;
  if (threadIdx.x == 0) left = 3;
  __syncthreads();
  const int seen = left;  //~ [one_warp] warning data-race //~ [two_warps, strict] data-race
  if (!Bug) __syncthreads();
  if (threadIdx.x == 5) left = seen - 1;
  __syncthreads();
  out[threadIdx.x] = seen + left;
}
TWINS(one_warp) {
  Zeros<> out(32);
  count_down<Bug><<<1, 32>>>(out);
  EXPECT(out.all()[31] == 5);
}
SCENARIO(two_warps) { count_down<true><<<1, 64>>>(Zeros<>(64)); }
//@ [strict] options: --strict
SCENARIO(strict) { count_down<true><<<1, 32>>>(Zeros<>(32)); }

/// Lanes that leave a loop early need not wait for the others.
__global__ void count_down_late(int* out) {
  __shared__ int left;
  if (threadIdx.x == 0) left = 3;
  __syncthreads();
#pragma unroll 1
  for (int turn = 0; turn < threadIdx.x; ++turn) atomicAdd(out + 32, 1);
  const int seen = left;  //~ [after_a_branch] data-race
  if (threadIdx.x == 5) left = seen - 1;
  __syncthreads();
  out[threadIdx.x] = seen + left;
}
SCENARIO(after_a_branch) { count_down_late<<<1, 32>>>(Zeros<>(33)); }

__global__ void swap_pairs(int* out) {
  __shared__ int row[32];
  row[threadIdx.x] = threadIdx.x;
  __syncthreads();
  const int seen = row[threadIdx.x ^ 1];  //~ [other_words] data-race
  row[threadIdx.x] = seen;
  __syncthreads();
  out[threadIdx.x] = row[31 - threadIdx.x];
}
SCENARIO(other_words) { swap_pairs<<<1, 32>>>(Zeros<>(32)); }
