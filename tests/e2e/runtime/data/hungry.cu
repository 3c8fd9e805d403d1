// Prints whether a block of 1,024 threads fits, for a kernel that wants about 100 registers.
#include <cstdio>

__global__ void hungry(volatile float* x) {
  float kept[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) kept[i] = x[i];
#pragma unroll
  for (int i = 0; i < 96; ++i) x[i] = kept[95 - i];
}

int main() {
  cudaFuncAttributes is = {};
  cudaFuncGetAttributes(&is, hungry);
  puts(is.maxThreadsPerBlock == 1024 ? "fits" : "too large");
}
