// The program's own pools, as <warpgrind.h> and NVTX describe them, and shared memory that a kernel carves up.
//@ scenarios: overrun overrun_ok neighbour neighbour_ok stale stale_ok recycled recycled_ok copied copied_ok
//@ scenarios: constant constant_ok freed_twice freed_in_stream captured nested nested_ok carved carved_ok
//@ scenarios: named named_ok resized resized_ok marked marked_ok bound bound_ok atomic_rights atomic_rights_ok layout
#include <nvtx3/nvToolsExtMemCudaRt.h>

#include "../../../include/warpgrind.h"
#include "twins.h"

struct Arena : Zeros<> {
  Arena() : Zeros(1024) { warpgrind::pool(at, 4096, "arena"); }
  int* take(int start, int count) const { return warpgrind::allocated(at + start, 4 * count, "part"), at + start; }
};

__global__ void fill(int* out) {
  out[threadIdx.x] = 1;  //~ [overrun, nested, resized] out-of-bounds: just past the end of
  //~^ [neighbour] warning out-of-bounds: the access lands in another
  //~^^ [stale] use-after-free: which has gone back to its pool
  //~^^^ [constant, bound] out-of-bounds: no permission to write
  //~^^^^ [named] out-of-bounds: the region `weights` of 128 bytes
}
__global__ void count(int* out) { atomicAdd(out + threadIdx.x, 1); }  //~ [recycled, marked] uninitialized-read
//~^ [atomic_rights] out-of-bounds: no permission to update atomically

//@ [overrun] golden
TWINS(overrun) { fill<<<1, 32>>>(Arena().take(0, Bug ? 31 : 32)); }

TWINS(neighbour) {
  Arena arena;
  arena.take(32, 32);
  fill<<<1, Bug ? 33 : 32>>>(arena.take(0, 32));
}

TWINS(stale) {
  Arena arena;
  int* part = arena.take(0, 32);
  if (Bug) warpgrind::freed(part);
  fill<<<1, 32>>>(part);
}

SCENARIO(freed_in_stream) {
  Arena arena;
  for (int round = 0; round < 20; ++round) {
    int* part = arena.take(32 * round, 32);
    fill<<<1, 32>>>(part);
    warpgrind::freed(part);
  }
}

SCENARIO(captured) {
  Arena arena;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  int* part = arena.take(0, 32);
  fill<<<1, 32, 0, cudaStreamPerThread>>>(part);
  warpgrind::freed(part);
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  OK(cudaGraphInstantiate(&replay, graph));
  OK(cudaGraphLaunch(replay, cudaStreamPerThread));
  OK(cudaGraphExecDestroy(replay));
  OK(cudaGraphDestroy(graph));
}

TWINS(recycled) {
  Arena arena;
  int host[32];
  if (Bug) warpgrind::freed(arena.take(0, 32));
  int* part = arena.take(0, 32);  // fresh bytes keep the pool's zeros
  count<<<1, 32>>>(part);
  OK(cudaMemcpy(host, part, sizeof host, kToHost));
}

TWINS(copied) {
  Arena arena;
  OK(cudaMemset(arena, 0, 4096));
  cudaMemset(arena.take(0, 32), 0, Bug ? 132 : 128);  //~ [copied] out-of-bounds: `cudaMemset` writes just past the end
}

TWINS(constant) {
  Arena arena;
  int* part = arena.take(0, 32);
  warpgrind::read_only(part);
  if (!Bug) warpgrind::writable(part);
  fill<<<1, 32>>>(part);
}

SCENARIO(freed_twice) {
  Arena arena;
  int* part = arena.take(0, 32);
  warpgrind::freed(part);
  warpgrind::freed(part);  //~ [freed_twice] invalid-free
}

TWINS(nested) {
  Arena arena;
  int* inner = arena.take(0, 512);
  warpgrind::pool(inner, 2048);
  int* part = arena.take(0, 16);
  if (!Bug) warpgrind::end_pool(inner);
  fill<<<1, 32>>>(part);
}

__global__ void two_tiles(int* out, int first_size) {
  extern __shared__ int memory[];
  int *first = warpgrind::carve<int>(memory, first_size), *second = warpgrind::carve<int>(memory + first_size, 32);
  second[threadIdx.x] = 2;
  __syncthreads();
  first[threadIdx.x] = 1;  //~ [carved] out-of-bounds: `memory[0:124]`
  __syncthreads();
  out[threadIdx.x] = second[threadIdx.x];
}
TWINS(carved) {
  Raw<> out(32);
  two_tiles<<<1, 32, 256>>>(out, Bug ? 31 : 32);
  EXPECT(out.all() == std::vector(32, 2));
}

template <class Batch> Batch batch() { return {NVTX_EXT_COMPATID_MEM, sizeof(Batch)}; }

struct NvtxPool : Zeros<> {
  explicit NvtxPool(uint32_t usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR) : Zeros(1024) {
    const nvtxMemVirtualRangeDesc_t whole{4096, at};
    auto description = batch<nvtxMemHeapDesc_t>();
    description.usage = usage, description.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    description.typeSpecificDescSize = sizeof whole, description.typeSpecificDesc = &whole;
    heap = nvtxMemHeapRegister(domain, &description);
    take();
  }
  ~NvtxPool() { nvtxMemHeapUnregister(domain, heap); }

  void take() {
    auto regions = batch<nvtxMemRegionsRegisterBatch_t>();
    regions.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS, regions.heap = heap, regions.regionCount = 1;
    regions.regionDescElementSize = sizeof range, regions.regionDescElements = &range;
    regions.regionHandleElementsOut = &region.handle;
    nvtxMemRegionsRegister(domain, &regions);
  }
  template <class Batch> Batch ranges() const {
    return {NVTX_EXT_COMPATID_MEM, sizeof(Batch), NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof range, &range};
  }
  void allow(nvtxMemPermissionsHandle_t set, uint32_t rights) const {
    const nvtxMemPermissionsAssignRegionDesc_t one{rights, NVTX_MEM_REGION_REF_TYPE_HANDLE, region};
    auto all = batch<nvtxMemPermissionsAssignBatch_t>();
    all.permissions = set, all.regionCount = 1, all.regionElementSize = sizeof one, all.regionElements = &one;
    nvtxMemPermissionsAssign(domain, &all);
  }

  nvtxDomainHandle_t domain = nvtxDomainCreateA("pools");
  nvtxMemHeapHandle_t heap;
  nvtxMemVirtualRangeDesc_t range{128, at};
  nvtxMemRegionRef_t region;
};

TWINS(named) {
  NvtxPool pool;
  nvtxMemRegionNameDesc_t name{NVTX_MEM_REGION_REF_TYPE_POINTER, NVTX_MESSAGE_TYPE_REGISTERED, {pool.at}};
  name.name.registered = nvtxDomainRegisterStringA(pool.domain, "weights");
  auto names = batch<nvtxMemRegionsNameBatch_t>();
  names.regionCount = 1, names.regionElementSize = sizeof name, names.regionElements = &name;
  nvtxMemRegionsName(pool.domain, &names);
  fill<<<1, Bug ? 33 : 32>>>(pool);
}

TWINS(resized) {
  NvtxPool pool;
  pool.range.size = Bug ? 64 : 256;
  const auto sizes = pool.ranges<nvtxMemRegionsResizeBatch_t>();
  nvtxMemRegionsResize(pool.domain, &sizes);
  fill<<<1, 64>>>(pool);
}

TWINS(marked) {
  NvtxPool pool;
  int host[32];
  auto gone = batch<nvtxMemRegionsUnregisterBatch_t>();
  gone.refType = NVTX_MEM_REGION_REF_TYPE_HANDLE, gone.refCount = 1, gone.refElementSize = sizeof pool.region;
  gone.refElements = &pool.region;
  nvtxMemRegionsUnregister(pool.domain, &gone);
  pool.take();
  const auto cleared = pool.ranges<nvtxMemMarkInitializedBatch_t>();
  if (!Bug) nvtxMemCudaMarkInitialized(pool.domain, nullptr, 0, &cleared);
  count<<<1, 32>>>(pool);
  OK(cudaMemcpy(host, pool, sizeof host, kToHost));
}

TWINS(bound) {
  NvtxPool pool;
  const auto set = nvtxMemPermissionsCreate(pool.domain, NVTX_MEM_PERMISSIONS_CREATE_FLAGS_EXCLUDE_GLOBAL_WRITE);
  if (!Bug) pool.allow(set, NVTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE);
  nvtxMemPermissionsBind(pool.domain, set, NVTX_MEM_PERMISSIONS_BIND_SCOPE_CUDA_STREAM, 0);
  fill<<<1, 32>>>(pool);
  nvtxMemPermissionsUnbind(pool.domain, NVTX_MEM_PERMISSIONS_BIND_SCOPE_CUDA_STREAM);
  count<<<1, 32>>>(pool);
  nvtxMemPermissionsDestroy(pool.domain, set);
}

TWINS(atomic_rights) {
  NvtxPool pool;
  const auto of_device = nvtxMemCudaGetDeviceWidePermissions(pool.domain, 0);
  pool.allow(of_device, NVTX_MEM_PERMISSIONS_REGION_FLAGS_READ | NVTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE);
  if (!Bug) nvtxMemPermissionsReset(pool.domain, of_device);
  count<<<1, 32>>>(pool);
}

SCENARIO(layout) { fill<<<1, 64>>>(NvtxPool(NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT)); }
