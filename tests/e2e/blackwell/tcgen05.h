// The tcgen05 instructions, as far as the programs about tensor memory need them.
#pragma once

#include <cuda/ptx>

#include "../kernels/twins.h"

namespace ptx = cuda::ptx;

#define DEVICE __device__ __forceinline__

DEVICE uint32_t shared_address(const void* at) { return __cvta_generic_to_shared(at); }
DEVICE int warp_index() { return threadIdx.x / 32; }
/// The address of a column in the running warp's own lanes.
DEVICE uint32_t own(uint32_t column) { return column + (warp_index() % 4 * 32 << 16); }

template <int kGroup = 1>
DEVICE void allocate(uint32_t* address, uint32_t columns) {
  asm volatile("tcgen05.alloc.cta_group::%2.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(shared_address(address)),
               "r"(columns), "n"(kGroup)
               : "memory");
}
template <int kGroup = 1>
DEVICE void deallocate(uint32_t address, uint32_t columns) {
  asm volatile("tcgen05.dealloc.cta_group::%2.sync.aligned.b32 %0, %1;" ::"r"(address), "r"(columns), "n"(kGroup)
               : "memory");
}
DEVICE uint32_t load(uint32_t address) {
  uint32_t bits;
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=r"(bits) : "r"(address) : "memory");
  return bits;
}
DEVICE void store(uint32_t address, uint32_t bits) {
  asm volatile("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};" ::"r"(address), "r"(bits) : "memory");
}
DEVICE void wait_for_loads() { asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory"); }
DEVICE void wait_for_stores() { asm volatile("tcgen05.wait::st.sync.aligned;" ::: "memory"); }

template <int kGroup = 1>
DEVICE void commit(uint64_t* mbarrier) {
  asm volatile(
      "tcgen05.commit.cta_group::%1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(shared_address(mbarrier)),
      "n"(kGroup)
      : "memory");
}
DEVICE void commit_to_pair(uint64_t* mbarrier) {
  asm volatile(
      "tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;" ::"r"(
          shared_address(mbarrier)),
      "h"(uint16_t{3})
      : "memory");
}
DEVICE void wait(uint64_t* mbarrier, uint32_t parity = 0) {
  while (!ptx::mbarrier_try_wait_parity(mbarrier, parity)) {
  }
}
DEVICE void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

/// Along K and with no swizzle. Eight rows of 16 bytes lie together, `along` bytes from their next 16 bytes and `down`
/// bytes from the next eight rows.
DEVICE uint64_t describe(const void* matrix, uint64_t along = 128, uint64_t down = 256) {
  return (shared_address(matrix) & 0x3ffff) >> 4 | along >> 4 << 16 | down >> 4 << 32 | 1ull << 46;
}
__host__ __device__ constexpr uint32_t shape(uint32_t m, uint32_t n) { return n >> 3 << 17 | m >> 4 << 24; }
constexpr uint32_t kIntoF32 = 1 << 4, kOfBf16 = 1 << 7 | 1 << 10;

template <int kGroup = 1>
DEVICE void multiply(uint32_t d, uint64_t a, uint64_t b, uint32_t form, bool adds) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma.cta_group::%5.kind::f16 [%0], %1, %2, %3, p; }" ::"r"(d),
      "l"(a), "l"(b), "r"(form), "r"(+adds), "n"(kGroup)
      : "memory");
}
/// The same with A in tensor memory.
DEVICE void multiply_from(uint32_t d, uint32_t a, uint64_t b, uint32_t form, bool adds) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma.cta_group::1.kind::f16 [%0], [%1], %2, %3, p; }" ::"r"(d),
      "r"(a), "l"(b), "r"(form), "r"(+adds)
      : "memory");
}
