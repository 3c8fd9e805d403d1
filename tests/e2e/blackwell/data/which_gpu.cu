// Prints what the GPU is, and which target its kernel was compiled for.
#include <cstdio>

__global__ void tell(int* target) {
#if defined(__CUDA_ARCH_SPECIFIC__)
  *target = __CUDA_ARCH__ + 2;
#elif defined(__CUDA_ARCH_FAMILY_SPECIFIC__)
  *target = __CUDA_ARCH__ + 1;
#elif defined(__CUDA_ARCH__)
  *target = __CUDA_ARCH__;
#endif
}

int main(int argc, char**) {
  cudaDeviceProp gpu;
  cudaGetDeviceProperties(&gpu, 0);
  if (argc > 1) {
    int blocks = 0, cluster = 0;
    const cudaLaunchConfig_t config{16, 32};
    cudaFuncSetAttribute(tell, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tell, 32, 0);
    cudaOccupancyMaxPotentialClusterSize(&cluster, tell, &config);
    return printf("%zu %d %d %d", gpu.sharedMemPerBlockOptin, gpu.maxThreadsPerMultiProcessor, blocks, cluster) < 0;
  }
  int *cell, target = 0;
  cudaMalloc(&cell, sizeof target);
  tell<<<1, 1>>>(cell);
  if (cudaGetLastError() == cudaSuccess) cudaMemcpy(&target, cell, sizeof target, cudaMemcpyDeviceToHost);
  printf("sm_%d%d ", gpu.major, gpu.minor);
  if (target != 0) printf("runs %d%s", target / 10, target % 10 == 2 ? "a" : target % 10 == 1 ? "f" : "");
  cudaFree(cell);
}
