// st.bulk, bulk copies under a mask of bytes, and st.async and red.async to global memory.
//@ scenarios: cleared cleared_without_barrier cleared_too_far cleared_in_part cleared_odd_size
//@ scenarios: masks_interleave masks_overlap released_by_store released_by_reduction released_too_early
//@ nvcc: -gencode=arch=compute_100,code=compute_100
//@ options: --arch sm_100
#include <cstdint>

#include "../runtime/scenarios.h"

__global__ void clear(int* out, uint64_t bytes, bool waits) {
  __shared__ __align__(16) int cells[66];
  const uint32_t start = __cvta_generic_to_shared(cells + 2);
  if (threadIdx.x == 0) cells[0] = cells[1] = 7;
  if (threadIdx.x < 32) asm volatile("st.bulk.weak.shared::cta [%0], %1, 0;" ::"r"(start), "l"(bytes) : "memory");
  //~^ [cleared_without_barrier] data-race
  //~^^ [cleared_too_far] out-of-bounds: `cells`
  //~^^^ [cleared_odd_size] misaligned
  if (waits) __syncthreads();
  if (bytes <= 256 && cells[2 + threadIdx.x] == 0) out[threadIdx.x] = 1;  //~ [cleared_in_part] uninitialized-read
  if (threadIdx.x == 0) out[64] = cells[1];
}

SCENARIO(cleared) {
  Ints out(kManaged, 65);
  clear<<<1, 64>>>(out, 256, true);
  OK(cudaDeviceSynchronize());
  for (int i = 0; i <= 64; ++i) EXPECT(out[i] == (i < 64 ? 1 : 7));
}
SCENARIO(cleared_without_barrier) { clear<<<1, 64>>>(Ints(kDevice, 65), 256, false); }
SCENARIO(cleared_too_far) { clear<<<1, 64>>>(Ints(kDevice, 65), 264, true); }
SCENARIO(cleared_in_part) { clear<<<1, 64>>>(Ints(kDevice, 65), 248, true); }
SCENARIO(cleared_odd_size) { clear<<<1, 64>>>(Ints(kDevice, 65), 252, true); }

__global__ void store_masked(int* out, uint16_t first, uint16_t second) {
  __shared__ __align__(16) uint8_t bytes[48];
  for (int i = 0; i < 48; ++i) bytes[i] = 100 * blockIdx.x + i + 1;
  const uint32_t from = __cvta_generic_to_shared(bytes);
  uint64_t policy;
  asm volatile("fence.proxy.async; createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy)::"memory");
#define STORE "cp.async.bulk.global.shared::cta.bulk_group"
  if (blockIdx.x == 0) asm volatile(STORE ".cp_mask [%0], [%1], 48, %2;" ::"l"(out), "r"(from), "h"(first));
  //~^ [masks_overlap] data-race
  if (blockIdx.x == 1)
    asm volatile(STORE ".L2::cache_hint.cp_mask [%0], [%1], 48, %2, %3;" ::"l"(out), "r"(from), "l"(policy), "h"(second));
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

SCENARIO(masks_interleave) {
  const uint16_t first = 0x0f0f, second = 0xb060;
  Ints out(kManaged, 12);
  store_masked<<<2, 1>>>(out, first, second);
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < 48; ++i)
    EXPECT(reinterpret_cast<uint8_t*>(out.at)[i] == (first >> i % 16 & 1 ? i + 1 : second >> i % 16 & 1 ? i + 101 : 0));
}
SCENARIO(masks_overlap) { store_masked<<<2, 1>>>(Ints(kDevice, 12), 0x0f0f, 0x0018); }

__global__ void hand_over(int* cells, bool reduces, bool is_early) {
  if (blockIdx.x == 0) {
    if (!is_early) cells[1] = 42;
    if (reduces) asm volatile("red.async.release.gpu.global.add.u32 [%0], 3;" ::"l"(cells) : "memory");
    if (!reduces) asm volatile("st.async.release.gpu.global.u32 [%0], 3;" ::"l"(cells) : "memory");
    if (is_early) cells[1] = 42;
    return;
  }
  int flag = 0;
  while (flag == 0) asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(flag) : "l"(cells) : "memory");
  cells[2] = cells[1] + flag;  //~ [released_too_early] data-race
}

void run_hand_over(bool reduces, bool is_early) {
  Ints cells(kDevice, 3);
  hand_over<<<2, 1>>>(cells, reduces, is_early);
  EXPECT(fetch(cells + 2) == 45 || is_early);
}
SCENARIO(released_by_store) { run_hand_over(false, false); }
SCENARIO(released_by_reduction) { run_hand_over(true, false); }
SCENARIO(released_too_early) { run_hand_over(false, true); }
