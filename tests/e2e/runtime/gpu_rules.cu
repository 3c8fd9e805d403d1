// What fails or hangs only because of how a GPU's driver works, beside the corrected twins. It is built for an older
// GPU, so that the binary has no register counts for the one that runs it.
//@ nvcc: -arch=sm_75
//@ scenarios: many_registers late_load early_load eager_load host_releases blocking_launch blocking_race
//@ scenarios: late_heap_limit synchronous_fills after_refusal before_refusal dependent_batch
//@ scenarios: module_behind_gate module_behind_timed_gate module_before_gate graph_launch_in_capture priorities_start_context
//@ [eager_load] env: CUDA_MODULE_LOADING=EAGER
//@ [blocking_launch, blocking_race] env: CUDA_LAUNCH_BLOCKING=1
//@ [after_refusal, before_refusal] incomplete: cudaDestroyExternalMemory
#include <cuda.h>

#include <cassert>

#include "scenarios.h"

__global__ void hungry(volatile float* x) {
  float kept[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) kept[i] = x[i];
#pragma unroll
  for (int i = 0; i < 96; ++i) x[96 * (threadIdx.x + 1) + i] = kept[95 - i];
}
__global__ void await(volatile int* flag) {
  while (*flag == 0) continue;  //~ [late_load] warning deadlock: first use of `release
}
__global__ void release(volatile int* flag) { *flag = 1; }
__global__ void put(int* x, int value) { *x = value; }  //~ [blocking_race] stream-race
__global__ void insist(bool holds) { assert(holds); }   //~ [blocking_launch] assertion
__global__ void borrow() {
  void* volatile block = malloc(8);
  free(block);
}

SCENARIO(many_registers) {
  const Ints x(kDevice, 96 * 1025);
  hungry<<<1, 1024>>>(reinterpret_cast<float*>(x.at));  //~ [many_registers] api-error: registers each
  EXPECT(cudaGetLastError() == cudaErrorLaunchOutOfResources);
  int grid, block;
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, hungry));
  hungry<<<1, block>>>(reinterpret_cast<float*>(x.at));
  OK(cudaGetLastError());
}

static void hand_over() {
  const Ints flag(kDevice, 1);
  await<<<1, 1, 0, new_stream()>>>(flag);
  release<<<1, 1, 0, new_stream()>>>(flag);
  OK(cudaDeviceSynchronize());
}
SCENARIO(late_load) { hand_over(); }
SCENARIO(eager_load) { hand_over(); }
SCENARIO(early_load) {
  cudaFuncAttributes loaded;
  OK(cudaFuncGetAttributes(&loaded, release));
  hand_over();
}

// The load holds up later kernels, but not the host.
SCENARIO(host_releases) {
  const Ints flag(kPinned, 1), other(kDevice, 1);
  await<<<1, 1, 0, new_stream()>>>(flag);
  release<<<1, 1, 0, new_stream()>>>(other);
  *static_cast<volatile int*>(flag.at) = 1;
  OK(cudaDeviceSynchronize());
}

SCENARIO(blocking_launch) {
  insist<<<1, 1>>>(false);
  EXPECT(cudaGetLastError() == cudaErrorAssert);
}

SCENARIO(blocking_race) {
  const Ints x(kDevice, 1);
  for (const int value : {1, 2}) put<<<1, 1, 0, new_stream()>>>(x, value);
}

SCENARIO(late_heap_limit) {
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  borrow<<<1, 1>>>();
  cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20);  //~ [late_heap_limit] api-error: `malloc`
}

SCENARIO(synchronous_fills) {
  OK(cudaSetDeviceFlags(0x80));  // cudaDeviceSyncMemops
  const Ints x(kDevice, 1);
  OK(cudaMemset(x, 1, sizeof(int)));
  put<<<1, 1, 0, new_stream()>>>(x, 2);
}

static void be_refused(int* x) {
  EXPECT(cudaDestroyExternalMemory(reinterpret_cast<cudaExternalMemory_t>(x)) == cudaErrorNotSupported);
}

SCENARIO(after_refusal) {
  int* x;
  OK(cudaMalloc(&x, sizeof *x));
  be_refused(x);
  fetch(x);
  EXPECT(cudaFree(x + 1) != cudaSuccess);
}

SCENARIO(before_refusal) {
  const Ints x(kDevice, 2);
  cudaFree(x + 1);  //~ [before_refusal] invalid-free
  be_refused(x);
}

SCENARIO(dependent_batch) {
  const Ints x(kDevice, 4);
  const cudaStream_t stream = new_stream();
  size_t sizes[] = {4, 4}, firsts[] = {0};
  cudaMemcpyAttributes how = {cudaMemcpySrcAccessOrderStream};
  void* to[] = {x + 1, x + 2};
  const void *shared[] = {x, x}, *chained[] = {x, x + 1};
  OK(cudaMemcpyBatchAsync(to, shared, sizes, 2, &how, firsts, 1, stream));
  OK(cudaMemcpyBatchAsync(to, chained, sizes, 2, &how, firsts, 1, stream));  //~ [dependent_batch] api-error: copy 1
}

__global__ void gate(volatile int* open) {
  while (*open == 0) continue;  //~ [module_behind_gate] deadlock
}
__global__ void timed_gate(volatile int* open) {
  for (const long long start = clock64(); *open == 0 && clock64() - start < 500000000;) continue;
}
static void load_module_and_open(volatile int* open) {
  decltype(&cuModuleLoadData) load;
  CUmodule module;
  OK(cudaGetDriverEntryPointByVersion("cuModuleLoadData", reinterpret_cast<void**>(&load), 12000, cudaEnableDefault));
  load(&module, ".version 8.0\n.target sm_75\n.address_size 64\n.entry nothing() { ret; }");  //~ [module_behind_timed_gate] deadlock: until its time is up
  *open = 1;
}
//@ [module_behind_gate] stderr: `cuModuleLoadData` waited for `gate
SCENARIO(module_behind_gate) {
  const Ints open(kPinned, 1);
  gate<<<1, 1>>>(open);
  load_module_and_open(open);
}
SCENARIO(module_behind_timed_gate) {
  const Ints open(kPinned, 1);
  timed_gate<<<1, 1>>>(open);
  load_module_and_open(open);
}
SCENARIO(module_before_gate) {
  const Ints open(kPinned, 1), later(kPinned, 1);
  *open.at = 1;
  timed_gate<<<1, 1>>>(open);
  load_module_and_open(later);
  OK(cudaDeviceSynchronize());
}

SCENARIO(graph_launch_in_capture) {
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t inner;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphInstantiate(&inner, graph));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  EXPECT(cudaGraphLaunch(inner, stream) == cudaErrorStreamCaptureUnsupported);  //~ [graph_launch_in_capture] api-error
  cudaStreamCaptureStatus status;
  OK(cudaStreamIsCapturing(stream, &status));
  EXPECT(status == cudaStreamCaptureStatusInvalidated);
}

SCENARIO(priorities_start_context) {
  decltype(&cuCtxGetCurrent) current;
  OK(cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", reinterpret_cast<void**>(&current), 12000, cudaEnableDefault));
  CUcontext context = nullptr;
  OK(cudaDeviceGetStreamPriorityRange(nullptr, nullptr));
  EXPECT(current(&context) == CUDA_SUCCESS && context != nullptr);
}
