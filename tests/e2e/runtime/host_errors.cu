// Mistakes in calls, and in what the host does with CUDA's pointers.
//@ scenarios: double_free interior_free wrong_freer free_host_pointer double_async_free copy_too_long copy_after_free
//@ scenarios: fill_too_long rows_too_many symbol_too_short wrong_direction graph_copy_after_free host_reads_device
//@ scenarios: host_uses_freed host_overruns_pinned leaks leak_at_reset leak_from_kernel freed_by_destructor gives_up
//@ scenarios: destroyed_stream stream_after_reset too_much_shared call_in_callback call_after_fork answers sticky_once
//@ scenarios: unsupported_call wrong_architecture no_final_wait checks_off overlap unmapped_while_registered
//@ scenarios: logged
//@ [host_reads_device, host_uses_freed] incomplete: signal 11
//@ [unsupported_call] incomplete: cudaDestroyExternalMemory
//@ [wrong_architecture] options: --arch sm_80
//@ [checks_off] options: --check none
//@ [copy_too_long, double_free] golden
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>

#include "scenarios.h"

__device__ int table[4];

__global__ void put(int* x) { *x = 7; }  //~ [no_final_wait] out-of-bounds
__global__ void keep() { table[0] = malloc(24) != nullptr; }  //~ [leak_from_kernel] leak: heap
__global__ void insist(bool holds) { assert(holds); }  //~ [sticky_once] assertion

static int host[64];

static int* freed(Where where) {
  const Ints x(where, 4);
  return x;
}

SCENARIO(double_free) { EXPECT(cudaFree(freed(kDevice)) == cudaErrorInvalidValue); }  //~ [double_free] invalid-free: freed already
SCENARIO(interior_free) { cudaFree(Ints(kDevice, 4) + 1); }  //~ [interior_free] invalid-free: 4 bytes into
SCENARIO(wrong_freer) { cudaFree(*new Ints(kPinned, 4)); }  //~ [wrong_freer] invalid-free: call `cudaFreeHost` instead
SCENARIO(free_host_pointer) { cudaFree(host); }  //~ [free_host_pointer] invalid-free: no CUDA call allocated

SCENARIO(double_async_free) {
  int* x;
  OK(cudaMallocAsync(&x, 4, 0));
  put<<<1, 1>>>(x);
  OK(cudaFreeAsync(x, 0));  //~ [double_async_free] invalid-free: freed by `cudaFreeAsync`
  cudaFreeAsync(x, 0);
}

SCENARIO(copy_too_long) { cudaMemcpy(Ints(kDevice, 4), host, 20, kToDevice); }  //~ [copy_too_long] out-of-bounds: 4 bytes past its end
SCENARIO(copy_after_free) { cudaMemcpy(host, freed(kDevice), 4, kToHost); }  //~ [copy_after_free] use-after-free
SCENARIO(fill_too_long) { cudaMemset(Ints(kManaged, 4) - 1, 0, 8); }  //~ [fill_too_long] out-of-bounds: 4 bytes before
SCENARIO(rows_too_many) { cudaMemcpy2D(Ints(kDevice, 8), 16, host, 4, 4, 3, kToDevice); }  //~ [rows_too_many] out-of-bounds
SCENARIO(symbol_too_short) { cudaMemcpyToSymbol(table, host, 20); }  //~ [symbol_too_short] out-of-bounds: `table`
SCENARIO(wrong_direction) { cudaMemcpy(host, Ints(kDevice, 4), 4, kToDevice); }  //~ [wrong_direction] api-error: is a host pointer

SCENARIO(overlap) {
  const Ints x(kDevice, 8);
  OK(cudaMemcpy(x, x + 4, 16, kWithin));
  OK(cudaMemcpy(x, x + 3, 16, kWithin));  //~ [overlap] api-error: overlap
}

SCENARIO(graph_copy_after_free) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t exec;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, Ints(kDevice, 4), host, 4, kToDevice));  //~ [graph_copy_after_free] use-after-free
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaGraphLaunch(exec, 0));
}

SCENARIO(host_reads_device) { host[0] = Ints(kDevice, 4)[2]; }  //~ [host_reads_device] out-of-bounds: host code reads byte 8
SCENARIO(host_uses_freed) { freed(kPinned)[0] = 1; }  //~ [host_uses_freed] use-after-free: host code writes
SCENARIO(host_overruns_pinned) { Ints(kPinned, 4)[5] = 1; }  //~ [host_overruns_pinned] out-of-bounds: byte 20

SCENARIO(unmapped_while_registered) {
  void* x = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  OK(cudaHostRegister(x, 4096, 0));  //~ [unmapped_while_registered] use-after-free: cudaHostUnregister
  put<<<1, 1>>>((int*)x);
  OK(cudaDeviceSynchronize());
  munmap(x, 4096);
  put<<<1, 1>>>((int*)x);
}

SCENARIO(leaks) {
  void* lost;
  for (int i = 0; i < 3; ++i) OK(cudaMalloc(&lost, 10));  //~ [leaks] leak: 3 allocations from `cudaMalloc`, 30 bytes
  OK(cudaMallocHost(&lost, 10));                          //~ [leaks] leak: cudaFreeHost
  OK(cudaMallocManaged(&lost, 10));                       //~ [leaks] leak: managed
  OK(cudaMallocAsync(&lost, 10, 0));                      //~ [leaks] leak: cudaFreeAsync
}

SCENARIO(leak_at_reset) {
  new Ints(kDevice, 4);  //~ [leak_at_reset] leak: `cudaDeviceReset` ends
  OK(cudaDeviceReset());
}

SCENARIO(leak_from_kernel) { keep<<<1, 1>>>(); }

static struct Late {
  int* x = nullptr;
  ~Late() { x ? (void)cudaFree(x) : (void)0; }
} late;
SCENARIO(freed_by_destructor) { OK(cudaMalloc(&late.x, 4)); }

SCENARIO(gives_up) {
  new Ints(kDevice, 4);
  if (cudaSetDevice(3) != cudaSuccess) exit(1);  //~ [gives_up] api-error: --devices 4
}

SCENARIO(destroyed_stream) {
  const cudaStream_t stream = new_stream();
  OK(cudaStreamDestroy(stream));
  cudaStreamSynchronize(stream);  //~ [destroyed_stream] api-error: the stream has been destroyed
}

SCENARIO(stream_after_reset) {
  const cudaStream_t stream = new_stream();
  OK(cudaDeviceReset());
  keep<<<1, 1, 0, stream>>>();  //~ [stream_after_reset] api-error: before its device was reset
}

SCENARIO(too_much_shared) { keep<<<1, 1, 50000>>>(); }  //~ [too_much_shared] api-error: cudaFuncSetAttribute

SCENARIO(call_in_callback) {
  OK(cudaLaunchHostFunc(0, [](void*) { cudaFree(nullptr); }, nullptr));  //~ [call_in_callback] api-error: must not call CUDA
  OK(cudaDeviceSynchronize());
}

SCENARIO(call_after_fork) {
  OK(cudaFree(nullptr));
  if (fork() == 0) exit(cudaFree(nullptr));  //~ [call_after_fork] api-error: was forked
  wait(nullptr);
}

SCENARIO(answers) {
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, host));
  EXPECT(strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory") == 0);
}

SCENARIO(sticky_once) {
  const Ints x(kDevice, 4);
  insist<<<1, 1>>>(false);
  OK(cudaGetLastError());
  EXPECT(cudaDeviceSynchronize() == cudaErrorAssert && cudaMemset(x, 0, 4) == cudaErrorAssert);
}

SCENARIO(unsupported_call) {
  EXPECT(cudaDestroyExternalMemory(nullptr) == cudaErrorNotSupported);
}

SCENARIO(wrong_architecture) { keep<<<1, 1>>>(); }  //~ [wrong_architecture] api-error: --arch sm_90

SCENARIO(no_final_wait) { put<<<1, 1>>>(host); }

SCENARIO(checks_off) {
  run_double_free();
  run_leaks();
  run_wrong_direction();
}

SCENARIO(logged) {
  std::string log;
  cudaLogsCallbackHandle handle;
  const auto keep = [](void* to, cudaLogLevel, char* text, size_t size) { ((std::string*)to)->append(text, size); };
  OK(cudaLogsRegisterCallback(keep, &log, &handle));
  cudaSetDevice(99);  //~ [logged] api-error
  EXPECT(log.find("cudaSetDevice: ") == 0);
  OK(cudaLogsUnregisterCallback(handle));
  log.clear();
  cudaSetDevice(99);  //~ [logged] api-error
  EXPECT(log.empty());
}
