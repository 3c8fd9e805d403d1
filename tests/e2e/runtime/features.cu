// Correct uses of the runtime API, with their results checked.
//@ scenarios: properties boxes staged_upload large_fill symbols two_devices pools graph_nodes graph_update graph_memory
//@ scenarios: user_objects callbacks timing many_threads reset library printing
//@ [two_devices] options: --devices 2
//@ [printing] stdout: before
//@ [printing] stdout: kernel 1
//@ [printing] stdout: callback
//@ [printing] stdout: after
//@ [printing] stdout: kernel 2
#include <unistd.h>

#include <atomic>
#include <numeric>
#include <thread>
#include <vector>

#include "scenarios.h"

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int factor;
__managed__ int shared_total = 5;

__global__ void add(int* x, int amount) { x[threadIdx.x] += amount; }
__global__ void scale_table() { table[threadIdx.x] *= factor; }
__global__ void add_to_total() { atomicAdd(&shared_total, 1); }
__global__ void say(int number) { printf("kernel %d\n", number); }

static int attribute(cudaDeviceAttr which) {
  int value;
  OK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

SCENARIO(properties) {
  cudaDeviceProp is;
  OK(cudaGetDeviceProperties(&is, 0));
  EXPECT(is.major == 9 && is.minor == 0 && is.multiProcessorCount == 132 && is.totalGlobalMem > 78ull << 30);
  EXPECT(is.maxGridSize[2] == 65535 && is.maxTexture3DAlt[2] == 32768 && is.maxSurfaceCubemapLayered[1] == 2046);
  EXPECT(is.l2CacheSize == attribute(cudaDevAttrL2CacheSize) && is.sharedMemPerMultiprocessor == 233472);
  EXPECT(is.sharedMemPerBlockOptin == 232448 && is.reservedSharedMemPerBlock == 1024 && is.clusterLaunch == 1);
  EXPECT(is.memoryPoolsSupported == 1 && is.maxBlocksPerMultiProcessor == 32 && is.ipcEventSupported == 1);
  char bus[16];
  int ordinal = -1;
  OK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
  OK(cudaDeviceGetByPCIBusId(&ordinal, bus));
  EXPECT(ordinal == 0);
}

SCENARIO(boxes) {
  char from[4][5][6], to[2][2][3] = {};
  std::iota(&from[0][0][0], &from[0][0][0] + sizeof from, 0);
  cudaPitchedPtr box;
  OK(cudaMalloc3D(&box, {6, 5, 4}));
  cudaMemcpy3DParms copy = {nullptr, {}, {from, 6, 6, 5}, nullptr, {}, box, {6, 5, 4}, kToDevice};
  OK(cudaMemcpy3D(&copy));
  OK(cudaMemset3D(box, 99, {3, 5, 3}));
  copy = {nullptr, {2, 3, 2}, box, nullptr, {}, {to, 3, 3, 2}, {3, 2, 2}, kToHost};
  OK(cudaMemcpy3D(&copy));
  EXPECT(to[0][1][0] == 99 && to[0][1][1] == from[2][4][3] && to[1][1][0] == from[3][4][2]);
  OK(cudaFree(box.ptr));
}

SCENARIO(staged_upload) {
  const Ints x(kDevice, 100);
  for (int i = 0; i < 100; ++i) {
    add<<<1, 1>>>(x, 1);
    int value = i;
    if (i > 0) OK(cudaMemcpyAsync(x + i, &value, 4, kToDevice));
  }
  EXPECT(fetch(x) == 100 && fetch(x + 1) == 1 && fetch(x + 98) == 98);
}

SCENARIO(large_fill) {
  char* x;
  char ends[2];
  OK(cudaMalloc(&x, 40ull << 30));
  OK(cudaMemset(x, 1, 8192));
  OK(cudaMemset(x + 1, 0, 1 << 27));
  OK(cudaMemcpy2D(ends, 1, x, 8191, 1, 2, kToHost));
  EXPECT(ends[0] == 1 && ends[1] == 0);
  OK(cudaFree(x));
}

SCENARIO(symbols) {
  int value = 10;
  size_t size;
  OK(cudaMemcpyToSymbol(factor, &value, 4));
  scale_table<<<1, 4>>>();
  OK(cudaMemcpyFromSymbol(&value, table, 4, 8));
  OK(cudaGetSymbolSize(&size, table));
  EXPECT(value == 30 && size == 16);
  OK(cudaMemcpyFromSymbol(&value, shared_total, 4));
  EXPECT(value == 5);
}

SCENARIO(two_devices) {
  for (int device : {0, 1}) {
    const int value = 2 + device;
    OK(cudaSetDevice(device));
    OK(cudaMemcpyToSymbol(factor, &value, 4));
    scale_table<<<1, 4>>>();
    add_to_total<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
  }
  int value;
  OK(cudaMemcpyFromSymbol(&value, table, 4));
  EXPECT(value == 3 && shared_total == 7);
  OK(cudaDeviceEnablePeerAccess(0, 0));
  EXPECT(cudaDeviceEnablePeerAccess(0, 0) == cudaErrorPeerAccessAlreadyEnabled);
}

SCENARIO(pools) {
  cudaMemPoolProps properties = {cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}};
  cudaMemPool_t pool;
  unsigned long long peak;
  int* x;
  OK(cudaMemPoolCreate(&pool, &properties));
  for (int round = 0; round < 2000; ++round) {
    OK(cudaMallocFromPoolAsync(&x, 1000, pool, 0));
    OK(cudaMemsetAsync(x, 0, 4));
    add<<<1, 1>>>(x, 1);
    OK(cudaFreeAsync(x, 0));
  }
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &peak));
  EXPECT(peak == 1000);
  OK(cudaMemPoolDestroy(pool));
}

static cudaGraph_t captured_add(int* x, int amount) {
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add<<<1, 1, 0, stream>>>(x, amount);
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

SCENARIO(graph_nodes) {
  const Ints x(kDevice, 2);
  int result[2] = {};
  cudaGraph_t graph, clone;
  cudaGraphNode_t fill, child, copy, host, found;
  cudaGraphExec_t exec;
  OK(cudaGraphCreate(&graph, 0));
  const cudaMemsetParams pattern = {x, 0, 1000, 4, 2, 1};
  const cudaHostNodeParams negate = {[](void* at) { *(int*)at *= -1; }, result};
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &pattern));
  OK(cudaGraphAddChildGraphNode(&child, graph, &fill, 1, captured_add(x, 5)));
  OK(cudaGraphAddMemcpyNode1D(&copy, graph, &child, 1, result, x, 8, kToHost));
  OK(cudaGraphAddHostNode(&host, graph, &copy, 1, &negate));
  OK(cudaGraphClone(&clone, graph));
  OK(cudaGraphNodeFindInClone(&found, fill, clone));
  OK(cudaGraphDestroy(graph));
  OK(cudaGraphInstantiate(&exec, clone));
  for (int expected : {-1005, -1010}) {
    OK(cudaGraphLaunch(exec, 0));
    OK(cudaDeviceSynchronize());
    EXPECT(result[0] == expected && result[1] == 1000);
    OK(cudaGraphNodeSetEnabled(exec, found, 0));
  }
}

SCENARIO(graph_update) {
  const Ints x(kDevice, 1);
  const cudaGraph_t graph = captured_add(x, 1);
  cudaGraphExec_t exec;
  cudaGraphExecUpdateResultInfo info;
  cudaGraphNode_t node;
  cudaKernelNodeParams kernel;
  size_t count = 1;
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaGraphLaunch(exec, 0));
  OK(cudaGraphExecUpdate(exec, captured_add(x, 10), &info));
  OK(cudaGraphLaunch(exec, 0));
  OK(cudaGraphGetNodes(graph, &node, &count));
  OK(cudaGraphKernelNodeGetParams(node, &kernel));
  EXPECT(kernel.func == (void*)add && *(int*)kernel.kernelParams[1] == 1);
  int amount = 100;
  void* arguments[] = {kernel.kernelParams[0], &amount};
  kernel.kernelParams = arguments;
  OK(cudaGraphExecKernelNodeSetParams(exec, node, &kernel));
  OK(cudaGraphLaunch(exec, 0));
  OK(cudaGraphExecDestroy(exec));
  EXPECT(fetch(x) == 111);
}

SCENARIO(graph_memory) {
  const cudaStream_t stream = new_stream(0);
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  int *scratch, *kept;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&scratch, 4, stream));
  OK(cudaMallocAsync(&kept, 4, stream));
  OK(cudaMemsetAsync(scratch, 0, 4, stream));
  add<<<1, 1, 0, stream>>>(scratch, 3);
  OK(cudaMemcpyAsync(kept, scratch, 4, kWithin, stream));
  OK(cudaFreeAsync(scratch, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&exec, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
  for (int round = 0; round < 50; ++round) OK(cudaGraphLaunch(exec, stream));
  OK(cudaGraphExecDestroy(exec));
  OK(cudaGraphDestroy(graph));
  EXPECT(fetch(kept) == 3);
  OK(cudaFree(kept));
}

SCENARIO(user_objects) {
  static std::atomic<bool> destroyed;
  const Ints x(kDevice, 1);
  const cudaGraph_t graph = captured_add(x, 1);
  cudaUserObject_t object;
  cudaGraphExec_t exec;
  OK(cudaUserObjectCreate(&object, nullptr, [](void*) { destroyed = true; }, 1, cudaUserObjectNoDestructorSync));
  OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaGraphDestroy(graph));
  OK(cudaGraphLaunch(exec, 0));
  usleep(50000);
  EXPECT(!destroyed);
  OK(cudaGraphExecDestroy(exec));
  while (!destroyed) usleep(1000);
}

SCENARIO(callbacks) {
  static cudaStream_t stream = new_stream();
  static int calls;
  for (int i = 0; i < 100; ++i) {
    OK(cudaStreamAddCallback(stream, [](cudaStream_t from, cudaError_t status, void* number) {
      EXPECT(from == stream && status == cudaSuccess && calls++ == (intptr_t)number);
    }, (void*)(intptr_t)i, 0));
  }
  OK(cudaStreamSynchronize(stream));
  EXPECT(calls == 100);
}

SCENARIO(timing) {
  cudaEvent_t start, end;
  float milliseconds;
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&end));
  OK(cudaEventRecord(start));
  OK(cudaLaunchHostFunc(0, [](void*) { usleep(5000); }, nullptr));
  OK(cudaEventRecord(end));
  OK(cudaEventSynchronize(end));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(milliseconds >= 5);
}

SCENARIO(many_threads) {
  std::vector<std::thread> threads;
  for (int t = 0; t < 16; ++t) {
    threads.emplace_back([] {
      const Ints x(kManaged, 1);
      for (int round = 0; round < 100; ++round) {
        add<<<1, 1, 0, cudaStreamPerThread>>>(x, 1);
        OK(cudaStreamSynchronize(cudaStreamPerThread));
        x[0] += 1;
      }
      EXPECT(x[0] == 200);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

SCENARIO(reset) {
  for (int round = 0; round < 2; ++round) {
    int value = 2;
    OK(cudaMemcpyToSymbol(factor, &value, 4));
    scale_table<<<1, 4>>>();
    OK(cudaMemcpyFromSymbol(&value, table, 4));
    EXPECT(value == 2);
    OK(cudaDeviceReset());
  }
}

SCENARIO(library) {
#if CUDART_VERSION >= 12080
  const char* ptx = ".version 8.0\n.target sm_70\n.address_size 64\n.visible .global .u32 answer;\n"
                    ".visible .entry set() { st.global.u32 [answer], 42; ret; }";
  cudaLibrary_t library;
  cudaKernel_t kernel;
  void* answer;
  OK(cudaLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryGetKernel(&kernel, library, "set"));
  OK(cudaLibraryGetGlobal(&answer, nullptr, library, "answer"));
  OK(cudaLaunchKernel((void*)kernel, 1, 1, nullptr, 0, 0));
  EXPECT(fetch((int*)answer) == 42);
  OK(cudaLibraryUnload(library));
#else
  OK(cudaFree(nullptr));
#endif
}

SCENARIO(printing) {
  say<<<1, 1>>>(1);
  usleep(20000);
  puts("before");
  OK(cudaLaunchHostFunc(0, [](void*) { puts("callback"); }, nullptr));
  OK(cudaDeviceSynchronize());
  say<<<1, 1>>>(2);
  puts("after");
}
