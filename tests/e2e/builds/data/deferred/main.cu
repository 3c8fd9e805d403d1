#include <cstdio>
#include <string>

#include "add.h"

extern template double add<1>(int*, int, double);
template <>
double add<2>(int*, int, double);
extern template double add<4>(int*, int, double);
void launch_bad_asm();

// Enough kernels for them to be compiled one by one.
template <int N>
__global__ void set(int* value) {
  *value = N;
}
void (*setters[])(int*) = {set<0>, set<1>, set<2>, set<3>, set<4>, set<5>};

namespace {
__global__ void twice(int* value) { *value *= 2; }
}  // namespace

__constant__ int step;
__device__ int& total() {
  static int sum;
  return sum;
}
static __global__ void add_step(int* value) { *value += step; }
__global__ void keep(const int* value) { total() = *value; }
__global__ void fetch(int* value) { *value = total() + 1; }

int main(int, char** words) {
  const std::string scenario = words[1];
  int* value;
  cudaMallocManaged(&value, sizeof *value);
  setters[5]<<<1, 1>>>(value);
  twice<<<1, 1>>>(value);
  if (scenario == "variables") {
    const int three = 3;
    keep<<<1, 1>>>(value);
    fetch<<<1, 1>>>(value);
    cudaMemcpyToSymbol(step, &three, sizeof three);
    add_step<<<1, 1>>>(value);
  }
  if (scenario == "files") {
    printf("%d initialisers, ", initialisers());
    printf("%g, ", add<1>(value, 0, 0.5));
    printf("%g, ", add<2>(value, 0, 2));
    printf("%d calls, ", calls());
  }
  if (scenario == "overrun") add<1>(value, 1, 1);
  if (scenario == "bad-file") add<4>(value, 0, 1);
  if (scenario == "bad-asm") launch_bad_asm();
  cudaDeviceSynchronize();
  printf("%d\n", *value);
  cudaFree(value);
}
