// What a block runs out of or loses count of: its stack, its pool of registers, its barriers and its mbarriers.
//@ nvcc: -gencode arch=compute_90a,code=[sm_90a,compute_90a]
//@ scenarios: recursion recursion_ok register_pool register_pool_ok warps_apart warps_lose_count groups_apart
//@ scenarios: groups_lose_count groups_lose_count_ok second_init second_init_ok second_init_in_phase
#include <cooperative_groups.h>

#include "twins.h"

__device__ __noinline__ int descend(int depth) {
  volatile int trail[64];
  for (int i = 0; i < 64; ++i) trail[i] = 1;
  return (depth == 0 ? 0 : descend(depth - 1)) + trail[depth];  //~ [recursion] out-of-bounds: cudaLimitStackSize
}
__global__ void walk(int* out, int depth) { *out = descend(depth); }
// An H200 has room for three of these frames, and not for four.
TWINS(recursion) { walk<<<1, 1>>>(Raw<>(1), Bug ? 3 : 2); }

template <int Kept> __global__ void __maxnreg__(168) specialise(int* out) {
  if (threadIdx.x >= 256) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Kept));
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");  //~ [register_pool] deadlock: more registers
  }
  asm volatile("barrier.sync 0;");
  out[threadIdx.x] = 1;
}
TWINS(register_pool) { specialise<Bug ? 40 : 24><<<1, 384>>>(Raw<>(384)); }

__global__ void two_sides(bool again) {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 0; // one side");  //~ [warps_apart] warning barrier-error //~ [warps_lose_count] barrier-error
    if (again) asm volatile("bar.sync 0; // once more");
  } else {
    asm volatile("bar.sync 0; // the other");
  }
}
SCENARIO(warps_apart) { two_sides<<<1, 96>>>(false); }
SCENARIO(warps_lose_count) { two_sides<<<1, 96>>>(true); }

__global__ void unaligned_sides() {
  threadIdx.x < 40 ? [] { asm volatile("barrier.sync 0; // one side"); }() : [] { asm volatile("barrier.sync 0;"); }();
}
SCENARIO(groups_apart) { unaligned_sides<<<1, 96>>>(); }

__global__ void uneven(int count) {
  const auto block = cooperative_groups::this_thread_block();
#pragma unroll 1
  for (int i = threadIdx.x; i < count; i += 64) block.sync();  //~ [groups_lose_count] warning barrier-error
  block.sync();
}
TWINS(groups_lose_count) { uneven<<<1, 64>>>(Bug ? 80 : 128); }

__global__ void init_twice(bool invalidate, bool arrive) {
  __shared__ uint64_t barrier;
  const unsigned at = __cvta_generic_to_shared(&barrier);
  asm volatile("mbarrier.init.shared.b64 [%0], 2;" ::"r"(at) : "memory");
  if (arrive) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at) : "memory");
  if (invalidate) asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(at) : "memory");
  asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(at) : "memory");
  //~^ [second_init] warning barrier-error: second time //~^ [second_init_in_phase] barrier-error: middle of a phase
}
TWINS(second_init) { init_twice<<<2, 1>>>(!Bug, false); }
SCENARIO(second_init_in_phase) { init_twice<<<1, 1>>>(false, true); }
