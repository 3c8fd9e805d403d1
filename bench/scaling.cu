// Kernels whose cost under the checks must grow in step with the grid. bench/growth.py runs them.
//
// Usage: scaling stream|lock|look-back|sparse|empty|nothing BLOCKS
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

constexpr int kThreads = 256;

// Reads one array and writes another: eight bytes a thread.
__global__ void stream(const int* in, int* out) {
  const size_t i = blockIdx.x * size_t{kThreads} + threadIdx.x;
  out[i] = in[i] + 1;
}

// Every block takes one lock, so the last is ordered after all the others.
__global__ void lock(int* held, int* total) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(held, 0, 1) != 0) {
  }
  __threadfence();
  ++*total;
  __threadfence();
  atomicExch(held, 0);
}

// Each block waits for the running total of the one before it.
__global__ void look_back(volatile int* ready, int* totals) {
  __shared__ int before;
  if (threadIdx.x == 0) {
    while (blockIdx.x > 0 && ready[blockIdx.x - 1] == 0) {
    }
    __threadfence();
    before = blockIdx.x > 0 ? totals[blockIdx.x - 1] : 0;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    totals[blockIdx.x] = before + 1;
    __threadfence();
    ready[blockIdx.x] = 1;
  }
}

__global__ void sparse(int* data, size_t step) { data[blockIdx.x * step + threadIdx.x] = 1; }

__global__ void empty() {}

int main(int argc, char** argv) {
  const std::string name = argc > 2 ? argv[1] : "nothing";
  if (name == "nothing") return 0;
  const int blocks = atoi(argv[2]);
  const size_t bytes = name == "stream"  ? sizeof(int) * kThreads * blocks
                       : name == "empty" ? sizeof(int)
                                         : sizeof(int) * blocks;
  const size_t second_bytes = name == "sparse" ? size_t{40} << 30 : bytes;
  int *first = nullptr, *second = nullptr;
  cudaMalloc(&first, bytes);
  cudaMalloc(&second, second_bytes);
  cudaMemset(first, name == "stream" ? 1 : 0, bytes);
  if (name == "lock") cudaMemset(second, 0, bytes);
  cudaDeviceSynchronize();

  const auto start = std::chrono::steady_clock::now();
  if (name == "stream") stream<<<blocks, kThreads>>>(first, second);
  if (name == "lock") lock<<<blocks, kThreads>>>(first, second);
  if (name == "look-back") look_back<<<blocks, kThreads>>>(first, second);
  if (name == "sparse") sparse<<<blocks, kThreads>>>(second, second_bytes / sizeof(int) / blocks);
  if (name == "empty") empty<<<blocks, kThreads>>>();
  const cudaError_t status = cudaDeviceSynchronize();
  fprintf(stderr, "kernel_seconds %f\n",
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  cudaFree(first);
  cudaFree(second);
  return status == cudaSuccess ? 0 : 1;
}
