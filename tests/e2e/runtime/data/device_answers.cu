// What the device runtime answers to right and wrong calls. device_answers.txt is an H100's output.
#include <cstdio>

#define SHOW(...)                                                           \
  {                                                                         \
    const int status = __VA_ARGS__;                                         \
    printf("%s: %d, then %d\n", #__VA_ARGS__, status, cudaGetLastError()); \
  }
#define LAUNCH(...)                                       \
  {                                                       \
    __VA_ARGS__;                                          \
    printf("%s: %d\n", #__VA_ARGS__, cudaGetLastError()); \
  }

__device__ int words[64];
__global__ void idle() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void roomy() {}

__global__ void launches() {
  LAUNCH(idle<<<1, 1>>>());
  LAUNCH(idle<<<0, 1>>>());
  LAUNCH(idle<<<1, 0>>>());
  LAUNCH(idle<<<1, 1025>>>());
  LAUNCH(idle<<<dim3(1, 65536), 1>>>());
  LAUNCH(idle<<<1, dim3(1, 1, 65)>>>());
  LAUNCH(bounded<<<1, 128>>>());
  LAUNCH(idle<<<1, 1, 49152>>>());
  LAUNCH(idle<<<1, 1, 49153>>>());
  LAUNCH(roomy<<<1, 1, 65536>>>());
  LAUNCH(idle<<<1, 1, 0, cudaStreamPerThread>>>());
  idle<<<0, 1>>>();
  idle<<<1, 1>>>();
  SHOW(cudaPeekAtLastError());
}

__global__ void streams() {
  cudaStream_t stream;
  cudaEvent_t event;
  SHOW(cudaStreamCreateWithFlags(&stream, cudaStreamDefault));
  SHOW(cudaStreamCreateWithFlags(&stream, 2));
  SHOW(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  SHOW(cudaEventCreateWithFlags(&event, cudaEventDefault));
  SHOW(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync));
  SHOW(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  SHOW(cudaStreamWaitEvent(stream, event, 0));
  SHOW(cudaEventRecord(event, stream));
  SHOW(cudaStreamWaitEvent(stream, event, 1));
  SHOW(cudaEventRecord(event, cudaStreamTailLaunch));
  SHOW(cudaEventRecord(event, cudaStreamFireAndForget));
  SHOW(cudaStreamWaitEvent(cudaStreamTailLaunch, event, 0));
  SHOW(cudaStreamWaitEvent(cudaStreamFireAndForget, event, 0));
  SHOW(cudaEventDestroy(event));
  SHOW(cudaStreamDestroy(stream));
}

__global__ void memory() {
  __shared__ int shared[4];
  void* block;
  SHOW(cudaMalloc(&block, 16));
  SHOW(cudaFree(block));
  SHOW(cudaFree(nullptr));
  SHOW(cudaMalloc(&block, 0));
  SHOW(cudaMalloc(&block, size_t{1} << 32));
  SHOW(cudaMemsetAsync(words, 0x101, 7, 0));
  SHOW(cudaMemsetAsync(words, 1, 0, 0));
  SHOW(cudaMemsetAsync(shared, 1, 4, 0));
  SHOW(cudaMemcpyAsync(words + 2, words, 6, cudaMemcpyDeviceToDevice, 0));
  SHOW(cudaMemcpyAsync(words + 4, words, 4, cudaMemcpyDefault, 0));
  SHOW(cudaMemcpyAsync(words + 5, words, 4, cudaMemcpyHostToDevice, 0));
  SHOW(cudaMemcpyAsync(words, shared, 4, cudaMemcpyDeviceToDevice, 0));
  SHOW(cudaMemset2DAsync(words + 8, 8, 2, 3, 2, 0));
  SHOW(cudaMemset2DAsync(words + 32, 2, 2, 3, 2, 0));
  SHOW(cudaMemcpy2DAsync(words + 12, 4, words + 8, 8, 2, 2, cudaMemcpyDeviceToDevice, 0));
  SHOW(cudaMemcpy2DAsync(words + 40, 1, words + 8, 8, 2, 2, cudaMemcpyDeviceToDevice, 0));
  SHOW(cudaMemset3DAsync({words + 16, 4, 4, 2}, 3, {2, 1, 2}, 0));
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {words + 16, 4, 4, 2};
  copy.dstPtr = {words + 20, 4, 4, 1};
  copy.dstPos = {1, 0, 1};
  copy.extent = {2, 1, 2};
  copy.kind = cudaMemcpyDeviceToDevice;
  SHOW(cudaMemcpy3DAsync(&copy, 0));
  SHOW(cudaMemsetAsync(words + 14, 4, 4, cudaStreamFireAndForget));
  SHOW(cudaMemcpyAsync(words + 15, words + 14, 4, cudaMemcpyDeviceToDevice, cudaStreamTailLaunch));
}

__global__ void queries() {
  int value = -1;
  size_t size = 0;
  SHOW(cudaGetDevice(&value));
  printf("device %d\n", value);
  SHOW(cudaGetDeviceCount(&value));
  printf("devices %d\n", value);
  SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrMaxSharedMemoryPerBlock, 0));
  printf("shared %d\n", value);
  SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 9));
  SHOW(cudaDeviceGetAttribute(&value, static_cast<cudaDeviceAttr>(999), 0));
  SHOW(cudaDeviceGetLimit(&size, cudaLimitDevRuntimePendingLaunchCount));
  printf("pending %d\n", static_cast<int>(size));
  cudaFuncCache cache;
  SHOW(cudaDeviceGetCacheConfig(&cache));
  printf("cache %d\n", cache);
  SHOW(cudaRuntimeGetVersion(&value));
  printf("version %d\n", value);
  cudaFuncAttributes attributes;
  SHOW(cudaFuncGetAttributes(&attributes, bounded));
  printf("threads %d, PTX %d\n", attributes.maxThreadsPerBlock, attributes.ptxVersion);
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, idle, 256, 0));
  printf("blocks %d\n", value);
  printf("%s: %s\n", cudaGetErrorName(cudaErrorInvalidValue), cudaGetErrorString(cudaErrorInvalidValue));
}

int main() {
  setvbuf(stdout, nullptr, _IONBF, 0);
  cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);
  for (const auto kernel : {streams, queries, launches, memory}) {
    kernel<<<1, 1>>>();
    printf("ends with %d\n", cudaDeviceSynchronize());
  }
}
