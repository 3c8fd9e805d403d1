// The checks stop watching memory while nothing can go wrong in it. Each bug here comes just after such a time.
//@ scenarios: next_turn next_turn_ok read_while_counting read_while_counting_ok in_callee in_callee_ok
//@ scenarios: spoiled_shared spoiled_shared_ok spoiled_global spoiled_global_ok
//@ scenarios: under_equal_stores under_equal_stores_ok overwritten_part overwritten_part_ok
#include <cuda_pipeline.h>

#include "twins.h"

constexpr int kThreads = 64;

template <bool Bug> __global__ void sum_tiles(const int* in, int* out, int turns) {
  __shared__ int tile[kThreads];
  int sum = 0;
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn) {
    tile[threadIdx.x] = in[threadIdx.x] + turn;  //~ [next_turn] data-race
    __syncthreads();
    sum += tile[kThreads - 1 - threadIdx.x];  //~ [next_turn] data-race
    if (!Bug) __syncthreads();
  }
  out[threadIdx.x] = sum;
}
TWINS(next_turn) { sum_tiles<Bug><<<1, kThreads>>>(Ramp<>(kThreads), Raw<>(kThreads), 2); }

template <bool Bug> __global__ void count(const int* in, int* out) {
  __shared__ int bins[kThreads];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[in[threadIdx.x] / 2], 1);  //~ [read_while_counting] data-race
  if (!Bug) __syncthreads();
  out[threadIdx.x] = bins[threadIdx.x];  //~ [read_while_counting] data-race
}
TWINS(read_while_counting) { count<Bug><<<1, kThreads>>>(Ramp<>(kThreads), Raw<>(kThreads)); }

__device__ __noinline__ int mirrored(const int* tile) {
  __syncthreads();
  return tile[kThreads - 1 - threadIdx.x];  //~ [in_callee] data-race
}

template <bool Bug> __global__ void reverse_twice(int* out) {
  __shared__ int tile[kThreads];
  tile[threadIdx.x] = threadIdx.x;
  const int other = mirrored(tile);
  if (!Bug) __syncthreads();
  tile[threadIdx.x] = other;  //~ [in_callee] data-race
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x ^ 1];
}
TWINS(in_callee) { reverse_twice<Bug><<<1, kThreads>>>(Raw<>(kThreads)); }

/// The second warp has loaded no garbage itself when it reads what the first has put in the defined `tile`.
__device__ void pass_to_second_warp(int* tile, const int* source, const int* table, int* out) {
  if (threadIdx.x == 0) tile[1] = *source;
  __syncthreads();
  if (threadIdx.x == 32) *out = table[tile[1] & 1];  //~ [spoiled_shared, spoiled_global] uninitialized-read
}

__global__ void through_shared(const int* source, const int* table, int* out) {
  __shared__ int tile[kThreads];
  tile[threadIdx.x] = 0;
  __syncthreads();
  out[threadIdx.x + 1] = tile[threadIdx.x ^ 1];
  __syncthreads();
  pass_to_second_warp(tile, source, table, out);
}

__global__ void through_global(int* tile, const int* source, const int* table, int* out) {
  out[threadIdx.x + 1] = tile[threadIdx.x ^ 1];
  __syncthreads();
  pass_to_second_warp(tile, source, table, out);
}

TWINS(spoiled_shared) {
  const Raw<> unwritten(1);
  const Ramp<> table(2);
  through_shared<<<1, kThreads>>>(Bug ? unwritten.at : table.at, table, Raw<>(kThreads + 1));
}

TWINS(spoiled_global) {
  const Raw<> unwritten(1);
  const Ramp<> table(2);
  through_global<<<1, kThreads>>>(Zeros<>(kThreads), Bug ? unwritten.at : table.at, table, Raw<>(kThreads + 1));
}

__device__ void clear(int4* piece) {
  const auto at = static_cast<unsigned>(__cvta_generic_to_shared(piece));
  asm volatile("st.shared.v4.u32 [%0], {0, 0, 0, 0};" ::"r"(at) : "memory");  //~ [under_equal_stores] data-race
}

/// The stores of both warps are alike, but the second warp's also races with the read before them.
template <bool Bug> __global__ void clear_after_reading(const int4* in, int4* out) {
  __shared__ int4 tile[32];
  const int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) {
    __pipeline_memcpy_async(&tile[lane], &in[lane], sizeof(int4));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    if (Bug) asm volatile("bar.arrive 1, 64;" ::: "memory");
    out[lane] = tile[lane];  //~ [under_equal_stores] data-race
    if (!Bug) asm volatile("bar.arrive 1, 64;" ::: "memory");
    clear(&tile[lane]);
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
  }
  clear(&tile[lane]);
}
TWINS(under_equal_stores) { clear_after_reading<Bug><<<1, kThreads>>>(Zeros<int4>(32), Raw<int4>(32)); }

/// Only the store whose value is read is blamed.
template <bool Bug> __global__ void sum_in_last_block(int* parts, unsigned* count, int* out) {
  parts[global_id()] = 0;
  __syncthreads();
  parts[global_id()] = blockIdx.x + 1;  //~ [overwritten_part] warning data-race
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence();
  if (atomicInc(count, gridDim.x) != gridDim.x - 1) return;
  if (!Bug) __threadfence();
  *out = parts[5 + 32 * (1 - blockIdx.x)];  //~ [overwritten_part] warning data-race
}
TWINS(overwritten_part) { sum_in_last_block<Bug><<<2, 32>>>(Raw<>(64), Zeros<unsigned>(1), Raw<>(1)); }
