#include <cstdio>

__device__ __forceinline__ void put(int* cells, int at) {
  cells[at] = at;  // the store
}
__device__ __forceinline__ void put_both(int* cells, int at) {
  put(cells, at);
  put(cells, at + 32);  // the faulty call
}
__global__ void unused(int* cells) { put(cells, 0); }
__global__ void number(int* cells) {
  put_both(cells, threadIdx.x);  // the outer call
}

int main(int count, char**) {
  int *cells, last = 0;
  cudaMalloc(&cells, count > 1 ? 200 : 256);
  number<<<1, 32>>>(cells);
  cudaMemcpy(&last, cells + 49, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(cells);
  printf("%d\n", last);
}
