// Called through ctypes. No function here waits for its kernel, or looks at a launch's error.
#include <cassert>
#include <cstdio>

__global__ void fill_kernel(int* data) { data[threadIdx.x] = 7; }

__global__ void late_kernel(int* data, int index) {
  for (int i = 0; i < 300000; ++i) atomicAdd(data, 1);
  data[index] = 1;
  printf("late kernel done\n");
}

__global__ void assert_kernel(int value) { assert(value == 0); }

__global__ void wait_kernel(volatile int* flag) {
  while (*flag == 0) {
  }
}

__global__ void endless_kernel(int* data) {
  for (long long i = 0; i < 1LL << 50; ++i) atomicAdd(data + threadIdx.x, 1);
}

extern "C" void write_endlessly(int* data) { endless_kernel<<<1, 32>>>(data); }
extern "C" void fill(int* data, int count) { fill_kernel<<<1, count>>>(data); }
extern "C" void write_late(int* data, int index) { late_kernel<<<1, 1>>>(data, index); }
extern "C" void require_zero(int value) { assert_kernel<<<1, 1>>>(value); }
extern "C" void wait_for(int* flag) { wait_kernel<<<1, 1>>>(flag); }
