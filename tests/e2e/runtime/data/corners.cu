// Prints the runtime's answers where its header states a rule about limits, attributes, batches or graph updates.
// corners.txt holds what an H200 said; warpgrind must say the same. To record it again:
//
//   nvcc -arch=sm_90 corners.cu -lcuda -o corners && ./corners > corners.txt
#include <cuda.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstring>
#include <thread>

#define SAY(...) (printf("%s: %s\n", #__VA_ARGS__, cudaGetErrorName(__VA_ARGS__)), cudaGetLastError())
#define CU(...) printf("%s: %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))
#define SHOW(value) printf("  %s = %lld\n", #value, (long long)(value))

__global__ void nothing() {}
__global__ void other() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void borrow(void** out) {
  if (out) *out = malloc(64), memset(*out, 0, 64);
}
__global__ void give_back(void** out) {
  if (out) free(*out);
}
__device__ __noinline__ void say(int n) { printf("%d\n", n); }
__global__ void speak(int n) {
  if (n) say(n);
}
__global__ void insist(int n) { assert(n == 0); }

static char *d, *pinned, *managed, host[4096];
static cudaStream_t s;
static int n;
static size_t size;
static const cudaMemLocation kGpu = {cudaMemLocationTypeDevice, 0}, kCpu = {cudaMemLocationTypeHost, 0};

template <class Before>
static void limits_after(const char* what, Before before) {
  before();
  cudaDeviceSynchronize();
  printf("limits after %s:", what);
  for (const cudaLimit limit : {cudaLimitMallocHeapSize, cudaLimitPrintfFifoSize}) {
    cudaDeviceGetLimit(&size, limit);
    printf(" same %d,", cudaDeviceSetLimit(limit, size));
    printf(" more %d;", cudaDeviceSetLimit(limit, 2 * size));
  }
  puts("");
  cudaGetLastError(), cudaDeviceReset();
}

static void limits() {
  cudaFuncAttributes is;
  limits_after("a plain kernel", [] { nothing<<<1, 1>>>(); });
  limits_after("malloc that is not reached", [] { borrow<<<1, 1>>>(nullptr); });
  limits_after("free that is not reached", [] { give_back<<<1, 1>>>(nullptr); });
  limits_after("printf that is not reached", [] { speak<<<1, 1>>>(0); });
  limits_after("assert", [] { insist<<<1, 1>>>(0); });
  limits_after("loading both", [&] { cudaFuncGetAttributes(&is, borrow), cudaFuncGetAttributes(&is, speak); });
  SAY(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 1 << 30));
  SAY(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 0));
}

static void heap() {
  void* block = nullptr;
  borrow<<<1, 1>>>((void**)d);
  cudaMemcpy(&block, d, 8, cudaMemcpyDeviceToHost);
  SAY(cudaMemcpy(host, block, 64, cudaMemcpyDeviceToHost));
  SAY(cudaMemcpy(block, host, 64, cudaMemcpyHostToDevice));
  SAY(cudaMemcpy(d + 64, block, 64, cudaMemcpyDeviceToDevice));
  SAY(cudaMemset(block, 0, 64));
  give_back<<<1, 1>>>((void**)d);
}

static void attributes() {
  cudaLaunchAttributeValue value = {};
  const auto window = [&](size_t bytes, float ratio, int hit, int miss) {
    value.accessPolicyWindow = {d, bytes, ratio, (cudaAccessProperty)hit, (cudaAccessProperty)miss};
    return cudaStreamSetAttribute(s, cudaStreamAttributeAccessPolicyWindow, &value);
  };
  SAY(window(size_t{1} << 32, 0.5f, 2, 1));
  SAY(window(4096, 2.f, 2, 1));
  SAY(window(4096, -1.f, 2, 1));
  SAY(window(4096, 1.f, 3, 1));
  SAY(window(4096, 1.f, 2, 2));
  SAY(window(4096, 1.f, 2, 1));
  SAY(window(0, 0.f, 0, 0));
  value = {}, value.priority = -2;
  SAY(cudaStreamSetAttribute(s, cudaStreamAttributePriority, &value));
  cudaStreamGetPriority(s, &n), SHOW(n);
  cudaStream_t second;
  cudaStreamCreate(&second), cudaStreamCopyAttributes(second, s), cudaStreamGetPriority(second, &n), SHOW(n);

  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphCreate(&graph, 0);
  const cudaKernelNodeParams kernel = {(void*)nothing, 1, 1};
  for (const int id : {1, 2, 3, 4, 6, 8, 9, 10, 14, 77}) {
    printf("attribute %d (launch, stream, node):", id);
    for (const int number : {0, 1, 200}) {
      cudaLaunchAttribute one = {(cudaLaunchAttributeID)id};
      if (id != 1) memcpy(&one.val, &number, sizeof number);
      if (id == 4 || id == 11) one.val.clusterDim.y = one.val.clusterDim.z = number != 0;
      const cudaLaunchConfig_t config = {1, 1, 0, second, &one, 1};
      cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel);
      printf(" %d gives %d", number, cudaLaunchKernelEx(&config, nothing));
      printf(" %d", cudaStreamSetAttribute(second, one.id, &one.val));
      printf(" %d;", cudaGraphKernelNodeSetAttribute(node, one.id, &one.val));
    }
    printf(" get %d", cudaStreamGetAttribute(second, (cudaLaunchAttributeID)id, &value));
    printf(" %d\n", cudaGraphKernelNodeGetAttribute(node, (cudaLaunchAttributeID)id, &value));
  }
  cudaGetLastError();
}

static void occupancy() {
  SAY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, bounded, 256, 0)), SHOW(n);
  for (const int carveout : {0, 3, 5, 10, 15, 25, 30, 50, 60, 75, 90, 100, -1}) {
    cudaFuncSetAttribute(nothing, cudaFuncAttributePreferredSharedMemoryCarveout, carveout);
    printf("blocks with a carve-out of %d:", carveout);
    for (const int shared : {0, 2048, 16384, 40000})
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, nothing, 32, shared), printf(" %d", n);
    puts("");
  }
  cudaLaunchAttribute two[2] = {{cudaLaunchAttributeCooperative}, {cudaLaunchAttributeClusterDimension}};
  two[0].val.cooperative = 1, two[1].val.clusterDim = {8, 1, 1};
  const cudaLaunchConfig_t full_grid_of_clusters = {264, 1024, 0, s, two, 2};
  SAY(cudaLaunchKernelEx(&full_grid_of_clusters, nothing));
  cudaFuncSetAttribute(other, cudaFuncAttributePreferredSharedMemoryCarveout, 10);
  const cudaLaunchConfig_t beyond_the_carveout = {264, 32, 16384, s, two, 1};
  SAY(cudaLaunchKernelEx(&beyond_the_carveout, other));
}

static void advice() {
  constexpr size_t kHalf = 4 << 20;
  const auto ask = [](cudaMemRangeAttribute which) {
    printf("range attribute %d:", which);
    const size_t ranges[][2] = {{0, kHalf}, {kHalf, kHalf}, {0, 2 * kHalf}, {kHalf + 100, 8}, {kHalf + 4096, 8}};
    for (const auto& range : ranges) cudaMemRangeGetAttribute(&n, 4, which, managed + range[0], range[1]), printf(" %d", n);
    puts("");
  };
  cudaMemAdvise(managed, kHalf, cudaMemAdviseSetReadMostly, kGpu), ask(cudaMemRangeAttributeReadMostly);
  cudaMemAdvise(managed, 2 * kHalf, cudaMemAdviseUnsetReadMostly, kGpu), ask(cudaMemRangeAttributeReadMostly);
  cudaMemAdvise(managed, kHalf, cudaMemAdviseSetPreferredLocation, kGpu);
  cudaMemAdvise(managed + kHalf, kHalf, cudaMemAdviseSetPreferredLocation, kCpu);
  ask(cudaMemRangeAttributePreferredLocation), ask(cudaMemRangeAttributePreferredLocationType);
  cudaMemAdvise(managed + kHalf, kHalf, cudaMemAdviseSetAccessedBy, kGpu), ask(cudaMemRangeAttributeAccessedBy);
  cudaMemPrefetchAsync(managed, kHalf, kGpu, 0, s), cudaStreamSynchronize(s);
  ask(cudaMemRangeAttributeLastPrefetchLocation);
  SAY(cudaMemPrefetchAsync(host, 4096, kGpu, 0, s));
}

static void batches() {
  static int pageable;
  const auto produce = [](void*) { usleep(100000), pageable = 9; };
  void* to[] = {d, d + 64};
  const void* from[] = {&pageable, pinned};
  size_t sizes[] = {4, 4}, firsts[] = {0, 1}, late[] = {1, 1}, beyond[] = {0, 2}, twice[] = {0, 0}, none[] = {0, 0};
  cudaMemcpyAttributes how[2] = {};
  SAY(cudaMemcpyBatchAsync(to, from, sizes, 1, how, firsts, 1, s));
  how[0].srcAccessOrder = how[1].srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  SAY(cudaMemcpyBatchAsync(to, from, sizes, 2, how, firsts, 2, s));
  SAY(cudaMemcpyBatchAsync(to, from, sizes, 2, how, late, 1, s));
  SAY(cudaMemcpyBatchAsync(to, from, sizes, 2, how, beyond, 2, s));
  SAY(cudaMemcpyBatchAsync(to, from, sizes, 2, how, twice, 2, s));
  SAY(cudaMemcpyBatchAsync(to, from, sizes, 2, how, firsts, 0, s));
  SAY(cudaMemcpyBatchAsync(to, from, sizes, 0, how, firsts, 1, s));
  SAY(cudaMemcpyBatchAsync(to, from, none, 2, how, firsts, 1, s));
  how[0].flags = 64;
  SAY(cudaMemcpyBatchAsync(to, from, sizes, 1, how, firsts, 1, s));
  how[0].flags = cudaMemcpyFlagPreferOverlapWithCompute;
  for (const bool is_pinned : {false, true}) {
    for (const int order : {1, 2}) {
      cudaStreamSynchronize(s);
      pageable = *(int*)pinned = 5, from[0] = is_pinned ? (void*)pinned : &pageable;
      cudaLaunchHostFunc(s, produce, nullptr);
      how[0].srcAccessOrder = (cudaMemcpySrcAccessOrder)order;
      cudaMemcpyBatchAsync(to, from, sizes, 1, how, firsts, 1, s);
      const int waited = pageable == 9;
      if (is_pinned && order == 2) *pinned = 6;
      cudaMemcpy(&n, d, 4, cudaMemcpyDeviceToHost);
      printf("batch from %s memory in order %d: waited %d, copied %d\n", is_pinned ? "pinned" : "pageable", order, waited, n);
    }
  }
}

template <class Record>
static void update(const char* what, Record record, unsigned flags = 0) {
  cudaGraph_t graphs[2];
  cudaGraphExec_t ready;
  for (int i : {0, 1}) cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal), record(i), cudaStreamEndCapture(s, graphs + i);
  cudaGraphInstantiate(&ready, graphs[0], flags);
  cudaGraphExecUpdateResultInfo info = {};
  const cudaError_t status = cudaGraphExecUpdate(ready, graphs[1], &info);
  printf("update of %s: %d, result %d", what, status, info.result);
  cudaGraphExecDestroy(ready);

  cudaGraphNode_t nodes[2];
  cudaGraphNodeType type;
  for (int i : {0, 1}) size = 1, cudaGraphGetNodes(graphs[i], nodes + i, &size);
  cudaGraphNodeGetType(nodes[0], &type);
  cudaMemsetParams fill;
  cudaMemcpy3DParms box;
  if (type == cudaGraphNodeTypeMemset || type == cudaGraphNodeTypeMemcpy) cudaGraphInstantiate(&ready, graphs[0], flags);
  if (type == cudaGraphNodeTypeMemset)
    cudaGraphMemsetNodeGetParams(nodes[1], &fill), printf("; set %d", cudaGraphExecMemsetNodeSetParams(ready, nodes[0], &fill));
  if (type == cudaGraphNodeTypeMemcpy)
    cudaGraphMemcpyNodeGetParams(nodes[1], &box), printf("; set %d", cudaGraphExecMemcpyNodeSetParams(ready, nodes[0], &box));
  puts(""), cudaGetLastError();
}

static void launch_with(cudaLaunchAttributeID id, int number, bool given = true) {
  cudaLaunchAttribute one = {id};
  one.val.clusterDim = {(unsigned)number, 1, 1};
  const cudaLaunchConfig_t config = {4, 1, 0, s, &one, given};
  cudaLaunchKernelEx(&config, nothing);
}

static void updates() {
  constexpr auto kAny = cudaMemcpyDefault;
  char* const e = d + 8192;
  update("a 2D memset's rows", [&](int i) { cudaMemset2DAsync(d, 512, 0, 100, 2 + i, s); });
  update("a 2D memset's width", [&](int i) { cudaMemset2DAsync(d, 512, 0, 100 + 4 * i, 2, s); });
  update("a 2D memset's pitch", [&](int i) { cudaMemset2DAsync(d, 512 << i, 0, 100, 2, s); });
  update("a 2D memset's place and value", [&](int i) { cudaMemset2DAsync(i ? e : d, 512, i, 100, 2, s); });
  update("a memset from 1D to 2D", [&](int i) { cudaMemset2DAsync(d, 512, 0, 100, 1 + i, s); });
  update("a memset from 2D to 1D", [&](int i) { cudaMemset2DAsync(d, 512, 0, 100, 2 - i, s); });
  update("a 1D memset's length", [&](int i) { cudaMemsetAsync(d, 0, i ? 1 << 20 : 4, s); });
  update("a 1D memset from device to pinned", [&](int i) { cudaMemsetAsync(i ? pinned : d, 0, 4, s); });
  update("a 2D copy's rows", [&](int i) { cudaMemcpy2DAsync(d, 512, e, 512, 100, 2 + i, kAny, s); });
  update("a 2D copy's width", [&](int i) { cudaMemcpy2DAsync(d, 512, e, 512, 100 + i, 2, kAny, s); });
  update("a 2D copy's place", [&](int i) { cudaMemcpy2DAsync(d + 1024 * i, 512, e, 512, 100, 2, kAny, s); });
  update("a 2D copy to itself", [&](int) { cudaMemcpy2DAsync(d, 512, e, 512, 100, 2, kAny, s); });
  update("a copy from 1D to 2D", [&](int i) { cudaMemcpy2DAsync(d, 512, e, 512, 100, 1 + i, kAny, s); });
  update("a copy from 2D to 1D", [&](int i) { cudaMemcpy2DAsync(d, 512, e, 512, 100, 2 - i, kAny, s); });
  update("a 1D copy's length", [&](int i) { cudaMemcpyAsync(d, e, i ? 4096 : 4, kAny, s); });
  update("a copy's source from device to pinned", [&](int i) { cudaMemcpyAsync(d, i ? pinned : e, 4, kAny, s); });
  update("a copy's source from pinned to pageable", [&](int i) { cudaMemcpyAsync(d, i ? host : pinned, 4, kAny, s); });
  update("a copy's source from device to managed", [&](int i) { cudaMemcpyAsync(d, i ? managed : e, 4, kAny, s); });
  update("a copy's direction", [&](int i) { cudaMemcpyAsync(i ? pinned : d, i ? d : pinned, 4, cudaMemcpyKind(1 + i), s); });
  update("a kernel and its shape", [&](int i) { (i ? other : nothing)<<<1 + i, 32 << i, 64 * i, s>>>(); });
  update("a kernel to one that prints", [&](int i) { i ? speak<<<1, 1, 0, s>>>(0) : nothing<<<1, 1, 0, s>>>(); });
  update("a plain launch to a cooperative one", [&](int i) { launch_with(cudaLaunchAttributeCooperative, i); });
  update("a cooperative launch to a plain one", [&](int i) { launch_with(cudaLaunchAttributeCooperative, 1 - i); });
  update("a cluster's size", [&](int i) { launch_with(cudaLaunchAttributeClusterDimension, 2 << i); });
  update("a plain launch to clusters", [&](int i) { launch_with(cudaLaunchAttributeClusterDimension, 2, i); });
  update("a priority", [&](int i) { launch_with(cudaLaunchAttributePriority, -i); });
  update("a priority that counts", [&](int i) { launch_with(cudaLaunchAttributePriority, -i); }, cudaGraphInstantiateFlagUseNodePriority);
  update("an allocation's size", [&](int i) { void* at; cudaMallocAsync(&at, 64 << i, s), cudaFreeAsync(at, s); });
}

template <class Act>
static void captured(const char* what, Act act) {
  cudaGraph_t graph;
  cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
  printf("%s in a capture: %d", what, act());
  printf(", end %d\n", cudaStreamEndCapture(s, &graph)), cudaGetLastError();
}
#define CAPTURED(...) captured(#__VA_ARGS__, [&] { return (int)(__VA_ARGS__); })

static void captures() {
  void* to[] = {d};
  const void* from[] = {pinned};
  size_t sizes[] = {4}, firsts[] = {0};
  cudaMemcpyAttributes how = {cudaMemcpySrcAccessOrderStream};
  CAPTURED(cudaHostRegister(host, sizeof host, 0));
  cudaHostRegister(host, sizeof host, 0);
  CAPTURED(cudaHostUnregister(host));
  cudaHostUnregister(host), cudaGetLastError();
  CAPTURED(cudaStreamAddCallback(s, [](cudaStream_t, cudaError_t, void*) {}, nullptr, 0));
  CAPTURED(cudaMemcpyBatchAsync(to, from, sizes, 1, &how, firsts, 1, s));
  CAPTURED(cudaMemPrefetchAsync(managed, 4096, kGpu, 0, s));
  CAPTURED(cudaStreamAttachMemAsync(s, managed, 0, cudaMemAttachGlobal));
  CAPTURED(cudaMemAdvise(managed, 4096, cudaMemAdviseSetReadMostly, kGpu));
  CAPTURED(cudaMemGetInfo(&size, &size));
  CAPTURED(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
}

static void contexts() {
  CUfunction function;
  CUevent event;
  cudaGetFuncBySymbol(&function, (void*)nothing), cuEventCreate(&event, 0);
  std::thread([&] {
    CUdeviceptr at = 0;
    CU(cuMemAllocAsync(&at, 64, s));
    CU(cuMemsetD8Async((CUdeviceptr)d, 0, 64, s));
    CU(cuMemcpyDtoDAsync((CUdeviceptr)d + 64, (CUdeviceptr)d, 64, s));
    CU(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, s, nullptr, nullptr));
    CU(cuMemFreeAsync(at, s));
    CU(cuEventRecord(event, s));
    CU(cuStreamWaitEvent(s, event, 0));
    CU(cuEventSynchronize(event));
    CU(cuEventQuery(event));
    CU(cuStreamSynchronize(s));
    CU(cuStreamQuery(s));
    CU(cuStreamSynchronize(nullptr));
    CU(cuEventDestroy(event));
  }).join();
  CUdeviceptr spare;
  void* spare_host;
  cuMemAlloc(&spare, 64), cuMemAllocHost(&spare_host, 64);
  std::thread([&] { CU(cuMemFree(spare)), CU(cuMemFreeHost(spare_host)); }).join();
  CU(cuStreamWaitValue32(s, (CUdeviceptr)d, 0, CU_STREAM_WAIT_VALUE_FLUSH));
  CUcontext second;
  cuCtxCreate(&second, nullptr, 0, 0);
  SAY((nothing<<<1, 1, 0, s>>>(), cudaPeekAtLastError()));
  cuCtxDestroy(second);
}

int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  limits();
  cudaMalloc(&d, 1 << 20), cudaMallocHost(&pinned, 4096), cudaMallocManaged(&managed, 8 << 20);
  cudaMemset(d, 0, 1 << 20), cudaStreamCreate(&s);
  heap(), attributes(), occupancy(), advice(), batches(), updates(), captures(), contexts();
  SAY(cudaDeviceSynchronize());
}
