// Races whose proposed barrier the test adds to this file.
#include "../../kernels/twins.h"

__global__ void uneven_loop(int* data) {
  __shared__ int tile[64];
  const int t = threadIdx.x;
  tile[t] = data[t];
  int sum = 0;
  for (int k = 0; k <= t; ++k) {
    sum += tile[k];
  }
  data[t] = sum;
}
SCENARIO(uneven_loop) { uneven_loop<<<1, 64>>>(Ramp<>(64)); }

__global__ void without_braces(int* data) {
  __shared__ int tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  int sum = 0;
#pragma unroll
  for (int k = 0; k < 3; ++k)
    sum += tile[63 - k];
  data[threadIdx.x] = sum;
}
SCENARIO(without_braces) { without_braces<<<1, 64>>>(Ramp<>(64)); }

__device__ int mirrored(const int* tile) {
  return tile[63 - threadIdx.x];
}
__global__ void in_branch(int* data) {
  __shared__ int tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  if (threadIdx.x % 3 == 0) {
    data[threadIdx.x] = mirrored(tile);
  }
  data[threadIdx.x] += 1;
}
SCENARIO(in_branch) { in_branch<<<1, 64>>>(Ramp<>(64)); }

__global__ void rounds(int* data, int count) {
  __shared__ int tile[64];
  int value = data[threadIdx.x];
  for (int round = 0; round < count; ++round) {
    tile[threadIdx.x] = value;
    value += tile[63 - threadIdx.x];
  }
  data[threadIdx.x] = value;
}
SCENARIO(rounds) { rounds<<<1, 64>>>(Ramp<>(64), 3); }

__global__ void copy_one(const int* in, int* out) { *out = *in; }
SCENARIO(unwritten_copy) { copy_one<<<1, 1>>>(Raw<>(1), Raw<>(1)); }
