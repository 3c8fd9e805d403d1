// Fences and waits that attention kernels need, each left out beside the forms that need none.
//@ nvcc: -gencode=arch=compute_90a,code=compute_90a
//@ scenarios: never_fenced one_fence_for_a_loop rescaled rescaled_ok new_operand new_operand_ok
//@ scenarios: warps_test_once warps_test_once_ok refill_of_written refill_of_written_ok refill_of_read
//@ scenarios: refill_of_read_strictly refill_of_read_strictly_ok async_store_over_written
//@ [refill_of_read_strictly, refill_of_read_strictly_ok] options: --strict
#include <cuda/ptx>

#include "../kernels/twins.h"

namespace ptx = cuda::ptx;

#define SUMS(d) "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])

enum Between { kNothing, kRescale, kNewOperand };

// Each step adds 16 times the operand to each sum. The first `fences` steps start with a fence.
template <Between kBetween>
__global__ void accumulate(float* out, int steps, int fences) {
  __shared__ alignas(128) uint16_t ones[128];
  ones[threadIdx.x] = 0x3f80;
  ptx::fence_proxy_async();
  __syncthreads();
  const uint64_t matrix = __cvta_generic_to_shared(ones) >> 4;
  float d[4] = {};
  uint32_t a = 0x3f803f80;
#pragma unroll 1
  for (int i = 0; i < steps; ++i) {
    if (i < fences) asm volatile("wgmma.fence.sync.aligned;" : SUMS(d), "+r"(a)::"memory");
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1, 1, 1, 0;" : SUMS(d) : "r"(a), "l"(matrix));
    //~^ [never_fenced] data-race: before its first wgmma.fence
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : SUMS(d), "+r"(a)::"memory");
    if (kBetween == kRescale) d[0] *= 2;           //~ [rescaled] data-race: no wgmma.fence in between
    if (kBetween == kNewOperand) a += 0x00800080;  //~ [new_operand] data-race: no wgmma.fence in between
  }
  out[threadIdx.x] = d[0];
}
template <Between kBetween>
float sum_with(int fences) {
  Raw<float> out(128);
  accumulate<kBetween><<<1, 128>>>(out, 3, fences);
  return out.all()[127];
}
SCENARIO(never_fenced) { sum_with<kNothing>(0); }
SCENARIO(one_fence_for_a_loop) { EXPECT(sum_with<kNothing>(1) == 3 * 16); }
TWINS(rescaled) { EXPECT(sum_with<kRescale>(Bug ? 1 : 3) == 14 * 16); }
TWINS(new_operand) { EXPECT(sum_with<kNewOperand>(Bug ? 1 : 3) == 7 * 16); }

__device__ void load(int* tile, const int* from, uint64_t* full) {
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, full, 512);
  ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, from, 512, full);
}
__device__ void wait(uint64_t* full, int parity) {
  while (!ptx::mbarrier_try_wait_parity(full, parity)) {
  }
}

// One warp whose test passed would do for all, but on a GPU every test may fail.
__global__ void test_then_meet(const int* in, int* out, bool waits) {
  __shared__ alignas(128) int tile[128];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) ptx::mbarrier_init(&full, 1), load(tile, in, &full);
  __syncthreads();
  if (!ptx::mbarrier_try_wait_parity(&full, 0) && waits) wait(&full, 0);
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x];  //~ [warps_test_once] data-race
}
TWINS(warps_test_once) { test_then_meet<<<1, 128>>>(Ramp<>(128), Raw<>(128), !Bug); }

// The stage of a load doubles as scratch space for the output.
__global__ void refill(const int* in, int* out, bool writes, bool fences) {
  __shared__ alignas(128) int tile[128];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) ptx::mbarrier_init(&full, 1);
  __syncthreads();
  for (int i = 0; i < 2; ++i) {
    if (threadIdx.x == 0) load(tile, in, &full);
    wait(&full, i);
    if (writes) tile[threadIdx.x] = i;  //~ [refill_of_written] warning data-race: no proxy fence
    __syncthreads();
    out[i * 128 + threadIdx.x] = tile[127 - threadIdx.x];  //~ [refill_of_read_strictly] data-race: after the read
    if (fences) ptx::fence_proxy_async();
    __syncthreads();
  }
}
TWINS(refill_of_written) { refill<<<1, 128>>>(Ramp<>(128), Raw<>(256), true, !Bug); }
SCENARIO(refill_of_read) { refill<<<1, 128>>>(Ramp<>(128), Raw<>(256), false, false); }
TWINS(refill_of_read_strictly) { refill<<<1, 128>>>(Ramp<>(128), Raw<>(256), false, !Bug); }

__global__ void store_over(int* out) {
  __shared__ int word;
  __shared__ uint64_t full;
  word = 1;
  ptx::mbarrier_init(&full, 1);
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full, 4);
  ptx::st_async(&word, 2, &full);
  wait(&full, 0);
  *out = word;
}
SCENARIO(async_store_over_written) {
  Raw<> out(1);
  store_over<<<1, 1>>>(out);
  EXPECT(out.all()[0] == 2);
}
