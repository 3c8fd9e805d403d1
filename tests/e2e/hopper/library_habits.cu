// What CUTLASS, FlashAttention-3 and DeepGEMM do that is correct, each beside the mistake that it resembles.
//@ scenarios: unused_empty_mbarrier used_empty_mbarrier wait_loops wait_tests_once
//@ scenarios: warp_stores_one_tile lanes_store_other_tiles multicast_awaited multicast_abandoned
//@ scenarios: store_abandoned product_awaited product_copied_early product_left_to_ptxas product_not_committed
//@ scenarios: map_rewritten_early map_rewritten_after_load map_rewritten_after_group copies_share_a_source
//@ scenarios: operand_signalled operand_signalled_strict operand_awaited read_before_product read_during_product
//@ scenarios: short_tile short_tile_all_stored length_rounded_up rounded_up_and_used length_too_long
//@ scenarios: one_lane_gives_registers
//@ nvcc: -gencode=arch=compute_90a,code=compute_90a
#include <cooperative_groups.h>
#include <cuda.h>

#include <cuda/ptx>

#include "../runtime/scenarios.h"

namespace ptx = cuda::ptx;

constexpr uint32_t kInts = 64, kBytes = kInts * sizeof(int);

__global__ void empty_mbarrier(bool arrives) {
  __shared__ uint64_t never;
  ptx::mbarrier_init(&never, 0);
  if (arrives) ptx::mbarrier_arrive(&never);  //~ [used_empty_mbarrier] barrier-error: a count of 0
}

__device__ void prepare(uint64_t* full) {
  ptx::mbarrier_init(full, 1);
  ptx::fence_proxy_async();
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, full, uint32_t{kBytes});
}

__global__ void load(int* data, bool loops) {
  __shared__ alignas(16) int tile[kInts];
  __shared__ uint64_t full;
  prepare(&full);
  ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, data, uint32_t{kBytes}, &full);
  while (!ptx::mbarrier_try_wait_parity(&full, 0) && loops) {
  }
  data[kInts] = tile[3];  //~ [wait_tests_once] data-race
}

__global__ void store(int* data, int lane_step, bool waits = true) {
  __shared__ alignas(16) int tiles[2 * kInts];
  for (int i = threadIdx.x; i < 2 * kInts; i += 32) tiles[i] = i;
  ptx::fence_proxy_async();
  __syncwarp();
  const int* tile = tiles + threadIdx.x % 2 * lane_step;
  ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, data, tile, uint32_t{kBytes});
  //~^ [lanes_store_other_tiles] data-race
  //~^^ [store_abandoned] warning data-race: a block exits
  ptx::cp_async_bulk_commit_group();
  if (waits) ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
}

// The second block outlives the first one's copy only because it waits for the bytes.
__global__ void __cluster_dims__(2) multicast(int* data, bool both_wait) {
  __shared__ alignas(16) int tile[kInts];
  __shared__ uint64_t full;
  prepare(&full);
  cooperative_groups::this_cluster().sync();
  if (blockIdx.x == 0) {
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, data, uint32_t{kBytes}, &full, uint16_t{0b11});
    //~^ [multicast_abandoned] data-race
  }
  while ((both_wait || blockIdx.x == 0) && !ptx::mbarrier_try_wait_parity(&full, 0)) {
  }
}

// The accumulator is stored through a copy, as the compiler does for a cast between float and int.
template <bool Waits, bool Commits = true>
__global__ void product(int* data) {
  __shared__ alignas(128) int zeros[kInts];
  zeros[threadIdx.x % kInts] = 0;
  ptx::fence_proxy_async();
  __syncthreads();
  const uint64_t matrix = __cvta_generic_to_shared(zeros) >> 4;
  float d[4] = {};
  asm volatile(
      "wgmma.fence.sync.aligned;\n"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "l"(matrix));
  if (Commits) asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  int bits;
  asm volatile("mov.b32 %0, %1;" : "=r"(bits) : "f"(d[0]));
  if (Waits) asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  *data = bits;  //~ [product_copied_early, product_not_committed] data-race: still in flight
  //~^ [product_left_to_ptxas] warning data-race: still in flight
  if (!Commits) asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

template <class Launch>
void run(Launch launch, int fourth = 0) {
  Ints data(kDevice, kInts + 1);
  launch(data.at);
  EXPECT(fetch(data + 3) % kInts == fourth);
}

SCENARIO(unused_empty_mbarrier) {
  run([](int*) { empty_mbarrier<<<1, 1>>>(false); });
}
SCENARIO(used_empty_mbarrier) {
  run([](int*) { empty_mbarrier<<<1, 1>>>(true); });
}
SCENARIO(wait_loops) {
  run([](int* data) { load<<<1, 1>>>(data, true); });
}
SCENARIO(wait_tests_once) {
  run([](int* data) { load<<<1, 1>>>(data, false); });
}
SCENARIO(warp_stores_one_tile) {
  run([](int* data) { store<<<1, 32>>>(data, 0); }, 3);
}
SCENARIO(lanes_store_other_tiles) {
  run([](int* data) { store<<<1, 32>>>(data, kInts); }, 3);
}
SCENARIO(store_abandoned) {
  run([](int* data) { store<<<1, 32>>>(data, 0, false); }, 3);
}
SCENARIO(product_awaited) {
  run([](int* data) { product<true><<<1, 128>>>(data); });
}
SCENARIO(product_copied_early) {
  run([](int* data) { product<false><<<1, 128>>>(data); });
}
SCENARIO(product_left_to_ptxas) {
  run([](int* data) { product<false, false><<<1, 128>>>(data); });
}
SCENARIO(product_not_committed) {
  run([](int* data) { product<true, false><<<1, 128>>>(data); });
}
SCENARIO(multicast_awaited) {
  run([](int* data) { multicast<<<2, 1>>>(data, true); });
}
SCENARIO(multicast_abandoned) {
  run([](int* data) { multicast<<<2, 1>>>(data, false); });
}

enum class Waits { kNot, kForLoad, kForGroup };

__global__ void reuse_map(CUtensorMap* map, const CUtensorMap* next, Waits waits) {
  __shared__ alignas(128) int tile[kInts];
  __shared__ uint64_t full;
  prepare(&full);
  const int32_t corner[] = {0};
  ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, map, corner, &full);
  if (waits == Waits::kForGroup) ptx::cp_async_bulk_commit_group(), ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
  while (waits == Waits::kForLoad && !ptx::mbarrier_try_wait_parity(&full, 0)) continue;
  *map = *next;  //~ [map_rewritten_early] data-race: overwrites a tensor map
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) continue;
}
static void rewrite_map(Waits waits) {
  const Ints data(kDevice, kInts), maps(kDevice, 2 * sizeof(CUtensorMap) / sizeof(int));
  decltype(&cuTensorMapEncodeTiled) encode;
  OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", reinterpret_cast<void**>(&encode), 12000, cudaEnableDefault));
  const cuuint64_t extent = kInts;
  const cuuint32_t box = kInts, step = 1;
  CUtensorMap map;
  EXPECT(encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 1, data.at, &extent, &extent, &box, &step, {}, {}, {}, {}) == CUDA_SUCCESS);
  OK(cudaMemcpy(maps, &map, sizeof map, kToDevice));
  auto* on_device = reinterpret_cast<CUtensorMap*>(maps.at);
  reuse_map<<<1, 1>>>(on_device, on_device + 1, waits);
}
SCENARIO(map_rewritten_early) { rewrite_map(Waits::kNot); }
SCENARIO(map_rewritten_after_load) { rewrite_map(Waits::kForLoad); }
SCENARIO(map_rewritten_after_group) { rewrite_map(Waits::kForGroup); }

__global__ void copy_in_pairs(int* data) {
  __shared__ int tile[32];
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2; cp.async.wait_all;" ::"r"(unsigned(__cvta_generic_to_shared(tile + threadIdx.x))),
               "l"(data + threadIdx.x / 2), "r"(threadIdx.x < 20 ? 4 : 0) : "memory");
  data[32 + threadIdx.x] = tile[threadIdx.x];
}
SCENARIO(copies_share_a_source) { copy_in_pairs<<<1, 32>>>(Ints(kDevice, 64)); }

template <class Meanwhile>
__device__ float multiply(const int* tile, Meanwhile meanwhile) {
  float d[4] = {};
  asm volatile(
      "wgmma.fence.sync.aligned;\n"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;\n"
      "wgmma.commit_group.sync.aligned;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "l"(uint64_t{__cvta_generic_to_shared(tile) >> 4})
      : "memory");
  meanwhile();
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
  return d[0];
}

// Neither way of waiting for the operand has a proxy fence.
template <bool Signals>
__global__ void product_of_copy(int* data) {
  __shared__ alignas(128) int tile[128];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) ptx::mbarrier_init(&full, 128);
  __syncthreads();
  const unsigned slot = __cvta_generic_to_shared(tile + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(slot), "l"(data) : "memory");
  //~^ [operand_signalled_strict, operand_awaited] data-race: no proxy fence
  if (Signals) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(unsigned(__cvta_generic_to_shared(&full))) : "memory");
    while (!ptx::mbarrier_try_wait_parity(&full, 0)) continue;
  } else {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
  }
  const float sum = multiply(tile, [] {});
  if (threadIdx.x == 0) data[1] = sum;
}
SCENARIO(operand_signalled) { product_of_copy<true><<<1, 128>>>(Ints(kDevice, 2)); }
//@ [operand_signalled_strict] options: --strict
SCENARIO(operand_signalled_strict) { product_of_copy<true><<<1, 128>>>(Ints(kDevice, 2)); }
SCENARIO(operand_awaited) { product_of_copy<false><<<1, 128>>>(Ints(kDevice, 2)); }

// One thread refills the stage as soon as its own wait is over.
template <bool Early>
__global__ void refill_scales(int* data) {
  __shared__ alignas(128) int scales[kInts];
  __shared__ uint64_t full;
  scales[threadIdx.x % kInts] = 0;
  if (threadIdx.x == 0) prepare(&full);
  ptx::fence_proxy_async();
  __syncthreads();
  int scale = Early ? scales[threadIdx.x % kInts] : 0;
  const float sum = multiply(scales, [&] {
    if (!Early) scale = scales[threadIdx.x % kInts];  //~ [read_during_product] data-race
  });
  if (threadIdx.x == 0) ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, scales, data, uint32_t{kBytes}, &full);
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) continue;
  data[kInts + threadIdx.x] = scale + sum;
}
SCENARIO(read_before_product) { refill_scales<true><<<1, 128>>>(Ints(kDevice, kInts + 128)); }
SCENARIO(read_during_product) { refill_scales<false><<<1, 128>>>(Ints(kDevice, kInts + 128)); }

// A has the 16 rows of the first warp. The other warps multiply the next stage, which is still being loaded.
template <unsigned StoringWarps>
__global__ void multiply_short_tile(int* data) {
  __shared__ alignas(128) int stages[4 * kInts];
  __shared__ uint64_t full;
  for (int i = threadIdx.x; i < 4 * kInts; i += 128) stages[i] = 0;
  if (threadIdx.x == 0) prepare(&full);
  ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x == 0) ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, stages + kInts, data, uint32_t{kBytes}, &full);
  constexpr uint64_t kRowGroupsApart = uint64_t{128 >> 4} << 32;
  float d[4] = {};
  asm volatile(
      "wgmma.fence.sync.aligned;\n"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;\n"
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "l"(__cvta_generic_to_shared(stages) >> 4 | kRowGroupsApart)  //~ [short_tile_all_stored] data-race
      : "memory");
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) continue;
  unsigned warp;  // the compiler may reuse the register that names the lane
  asm volatile("{.reg .b32 r; mov.b32 r, 0; shfl.sync.idx.b32 %0, %1, r, 31, -1; mov.b32 r, %%clock;}" : "=r"(warp) : "r"(threadIdx.x / 32));
  if (warp >= StoringWarps) return;
  if (data[0] != 0) __nanosleep(1);
  data[kInts + threadIdx.x] = d[0];
}
SCENARIO(short_tile) { multiply_short_tile<1><<<1, 128>>>(Ints(kDevice, kInts + 128)); }
SCENARIO(short_tile_all_stored) { multiply_short_tile<2><<<1, 128>>>(Ints(kDevice, kInts + 128)); }

__global__ void load_rounded(const int* data, int used, int* out) {
  __shared__ alignas(16) int tile[kInts];
  __shared__ uint64_t full;
  prepare(&full);
  ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, data, uint32_t{kBytes}, &full);
  //~^ [length_rounded_up, rounded_up_and_used] warning out-of-bounds: 12 bytes over the end
  //~^^ [length_too_long] out-of-bounds: 16 bytes over the end
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) continue;
  *out = tile[used] + 1;  //~ [rounded_up_and_used] uninitialized-read: past the end of an allocation
}
static int add_one(int count, int used) {
  const Ints data(kDevice, count), out(kDevice, 1);
  OK(cudaMemset(data, 1, count * sizeof(int)));
  load_rounded<<<1, 1>>>(data, used, out);
  return fetch(out);
}
SCENARIO(length_rounded_up) { EXPECT(add_one(kInts - 3, kInts - 4) == 0x01010102); }
SCENARIO(rounded_up_and_used) { add_one(kInts - 3, kInts - 3); }
SCENARIO(length_too_long) { add_one(kInts - 4, 0); }

__global__ void __launch_bounds__(128, 1) give_registers() {
  if (threadIdx.x == 0) asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
  //~^ [one_lane_gives_registers] warning barrier-error: lacks some
}
SCENARIO(one_lane_gives_registers) { give_registers<<<1, 128>>>(); }
