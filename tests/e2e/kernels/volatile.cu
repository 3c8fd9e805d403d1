// What volatile does and does not excuse, and loads that pass through the read-only cache.
//@ scenarios: missing_barrier missing_barrier_ok lockstep lockstep_ok lockstep_strict counter counter_ok counter_in_warp
//@ scenarios: maximum maximum_ok payload payload_ok stop_flag same_level turns flag_with_value read_only read_only_ok
//@ scenarios: read_only_in_place
#include "twins.h"

template <bool Bug> __global__ void reverse(int* data) {
  __shared__ volatile int tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  if (!Bug) __syncthreads();
  data[threadIdx.x] = tile[63 - threadIdx.x];  //~ [missing_barrier] data-race: volatile keeps an access
}
TWINS(missing_barrier) { reverse<Bug><<<1, 64>>>(Ramp<>(64)); }

template <bool Bug> __global__ void warp_sum(int* data) {
  __shared__ volatile int part[32];
  const int t = threadIdx.x;
  part[t] = data[t];
  __syncwarp();
#pragma unroll 1
  for (int step = 16; step > 0; step /= 2) {
    if (t < step) part[t] = part[t] + part[t + step];  //~ [lockstep] warning data-race //~ [lockstep_strict] data-race
    if (!Bug) __syncwarp();
  }
  if (t == 0) *data = part[0];
}
TWINS(lockstep) {
  Ramp<> data(32);
  warp_sum<Bug><<<1, 32>>>(data);
  EXPECT(data.all()[0] == 496);
}
//@ [lockstep_strict] options: --strict
SCENARIO(lockstep_strict) { warp_sum<true><<<1, 32>>>(Ramp<>(32)); }

template <bool Bug> __global__ void count(volatile int* total) {
  if (Bug) *total = *total + 1;  //~ [counter, counter_in_warp] data-race
  if (!Bug) atomicAdd((int*)total, 1);
}
TWINS(counter) { count<Bug><<<4, 64>>>(Zeros<>(1)); }
SCENARIO(counter_in_warp) { count<true><<<1, 32>>>(Zeros<>(1)); }

template <bool Bug> __global__ void keep_largest(volatile int* largest) {
  const int mine = blockIdx.x + 1;
  if (*largest >= mine) return;  //~ [maximum] data-race
  if constexpr (Bug) *largest = mine;
  if (!Bug) atomicMax((int*)largest, mine);
}
TWINS(maximum) { keep_largest<Bug><<<4, 1>>>(Zeros<>(1)); }

/// The reader needs no fence of its own, since a volatile load passes by the cache.
template <bool Bug> __global__ void hand_over(volatile int* words, int* out) {
  if (blockIdx.x == 0) {
    words[1] = 41;
    if (!Bug) __threadfence();
    words[0] = 1;
  } else {
    while (words[0] == 0) continue;
    *out = words[1] + 1;  //~ [payload] data-race
  }
}
TWINS(payload) { hand_over<Bug><<<2, 1>>>(Zeros<>(2), Raw<>(1)); }

__global__ void search(volatile int* found, int* seen) {
  __shared__ int stop;
  if (threadIdx.x == 0) stop = *found;
  __syncthreads();
  if (stop) return;
  if (global_id() == 70) *found = 1;
  atomicAdd(seen, 1);
}
SCENARIO(stop_flag) { search<<<4, 64>>>(Zeros<>(1), Zeros<>(1)); }

__global__ void visit(volatile int* levels, int level) {
  if (levels[threadIdx.x % 8] == 0) levels[threadIdx.x % 8] = level + 1;
}
SCENARIO(same_level) { visit<<<4, 64>>>(Zeros<>(8), 3); }

__global__ void take_turns(volatile int* turn) {
  int now = *turn;
  while (now != blockIdx.x) now = *turn;
  *turn = now + 1;
}
SCENARIO(turns) { take_turns<<<8, 1>>>(Zeros<>(1)); }

__global__ void pass_value(volatile int* slots, int* out) {
  const int before = slots[blockIdx.x];
  if (before != 0) *(volatile int*)out = before;
  slots[blockIdx.x + 1] = 7;
}
SCENARIO(flag_with_value) { pass_value<<<4, 1>>>(Zeros<>(5), Raw<>(1)); }

template <bool Bug> __global__ void relax(int* cells, int* out) {
  cells[threadIdx.x] = 1;
  __syncthreads();
  const int* other = &cells[63 - threadIdx.x];
  out[threadIdx.x] = Bug ? __ldg(other) : *other;  //~ [read_only] data-race: read-only cache
}
TWINS(read_only) { relax<Bug><<<1, 64>>>(Raw<>(64), Raw<>(64)); }

__global__ void twice(const int* in, int* out) { out[threadIdx.x] = 2 * __ldg(&in[threadIdx.x]); }
SCENARIO(read_only_in_place) {
  Ramp<> data(64);
  twice<<<1, 64>>>(data, data);
}
