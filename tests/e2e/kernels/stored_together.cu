// All lanes of a warp store at one address, and only one of them tells the reader.
//@ scenarios: same_value different_values signalled_too_early told_by_outsider overwritten added_to strict
//@ scenarios: bulk_store bulk_store_ok after_flag after_flag_ok
//@ [strict] options: --strict
#include <cuda/ptx>

#include "twins.h"

namespace ptx = cuda::ptx;

enum Way { kSameValue, kDifferentValues, kSignalledTooEarly, kToldByOutsider, kOverwritten, kAddedTo };

template <Way way> __global__ void answer(int* out, int value) {
  __shared__ uint64_t full;
  __shared__ int slot;
  if (threadIdx.x == 0) ptx::mbarrier_init(&full, 1);
  __syncthreads();
  if (threadIdx.x < 32) {
    if (way == kSignalledTooEarly && threadIdx.x == 0) ptx::mbarrier_arrive(&full);
    if (way != kToldByOutsider || threadIdx.x != 0) slot = way == kDifferentValues && threadIdx.x == 9 ? 0 : value;
    //~^ [different_values, signalled_too_early, told_by_outsider, overwritten, added_to, strict] data-race
    if (way != kSignalledTooEarly && threadIdx.x == 0) ptx::mbarrier_arrive(&full);
  } else if (threadIdx.x == 32) {
    while (!ptx::mbarrier_try_wait_parity(&full, 0)) continue;
    if (way == kOverwritten) slot = 1;
    if (way == kAddedTo) atomicAdd(&slot, 1);
    if (way != kOverwritten) *out = slot;
  }
  __syncthreads();
  if (way == kOverwritten && threadIdx.x == 0) *out = slot;
}
template <Way way> int answered() {
  Raw<> out(1);
  answer<way><<<1, 64>>>(out, 7);
  return out.all()[0];
}
SCENARIO(same_value) { EXPECT(answered<kSameValue>() == 7); }
SCENARIO(different_values) { answered<kDifferentValues>(); }
SCENARIO(signalled_too_early) { answered<kSignalledTooEarly>(); }
SCENARIO(told_by_outsider) { answered<kToldByOutsider>(); }
SCENARIO(overwritten) { answered<kOverwritten>(); }
SCENARIO(added_to) { answered<kAddedTo>(); }
SCENARIO(strict) { answered<kSameValue>(); }

template <bool Bug> __global__ void copy_out(int* out) {
  __shared__ int4 slot;
  slot = {1, 2, 3, 4};  //~ [bulk_store] data-race: fence.proxy.async
  if (!Bug) ptx::fence_proxy_async();
  if (threadIdx.x != 0) return;
  ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out, &slot, sizeof slot);
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}
TWINS(bulk_store) {
  Raw<> out(4);
  copy_out<Bug><<<1, 32>>>(out);
  PROMISE(out.all()[3] == 4);
}

template <bool Bug> __global__ void hand_over(int* value, int* flag, int* out) {
  if (blockIdx.x == 0) {
    *value = 7;  //~ [after_flag] data-race
    if (!Bug) __threadfence();
    if (threadIdx.x == 0) atomicExch(flag, 1);
  } else if (threadIdx.x == 0) {
    while (*(volatile int*)flag == 0) continue;
    *out = *(volatile int*)value;
  }
}
TWINS(after_flag) {
  Raw<> out(1);
  hand_over<Bug><<<2, 32>>>(Raw<>(1), Zeros<>(1), out);
  PROMISE(out.all()[0] == 7);
}
