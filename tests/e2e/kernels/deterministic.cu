// --deterministic: floating-point atomic additions must be ordered, since their order changes the sum.
//@ scenarios: blocks blocks_ok lanes lanes_ok shared_sum turns turns_ok bulk bulk_ok streams streams_ok
//@ scenarios: without_the_option
//@ [blocks, blocks_ok, lanes, lanes_ok, shared_sum, turns, turns_ok] options: --deterministic
//@ [bulk, bulk_ok, streams, streams_ok] options: --deterministic
#include "twins.h"

template <class T> __global__ void add_up(T* sum) {
  atomicAdd(sum, T(1));  //~ [blocks, lanes] data-race: floating-point atomic //~ [streams] stream-race
}
template <bool Bug> using Number = std::conditional_t<Bug, float, int>;
TWINS(blocks) { add_up<Number<Bug>><<<2, 1>>>(Zeros<Number<Bug>>(1)); }
TWINS(lanes) { add_up<Number<Bug>><<<1, 2>>>(Zeros<Number<Bug>>(1)); }
SCENARIO(without_the_option) { add_up<float><<<4, 64>>>(Zeros<float>(1)); }

TWINS(streams) {
  Zeros<double> sum(1);
  cudaStream_t one, other;
  cudaStreamCreate(&one);
  cudaStreamCreate(&other);
  add_up<double><<<1, 1, 0, one>>>(sum);
  add_up<double><<<1, 1, 0, Bug ? other : one>>>(sum);
}

__global__ void add_up_in_block(float* out) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  if (threadIdx.x % 32 == 0) atomicAdd(&sum, 0.1f);  //~ [shared_sum] data-race: floating-point atomic
  __syncthreads();
  out[threadIdx.x] = sum;
}
SCENARIO(shared_sum) { add_up_in_block<<<1, 96>>>(Raw<float>(96)); }

__device__ void await_turn(volatile int* turn) {
  while (*turn != blockIdx.x) {
  }
  __threadfence();
}

template <bool Bug> __global__ void take_turns(float* sum, int* turn) {
  await_turn(turn);
  atomicAdd(sum, 0.1f);  //~ [turns] data-race: floating-point atomic
  if (!Bug) __threadfence();
  atomicAdd(turn, 1);
}
TWINS(turns) { take_turns<Bug><<<3, 1>>>(Zeros<float>(1), Zeros<>(1)); }

template <bool Bug> __global__ void reduce_in_turn(float* sums, int* turn) {
  __shared__ alignas(16) float part[4];
  for (float& value : part) value = 0.1f;
  asm volatile("fence.proxy.async;" ::: "memory");
  if (!Bug) await_turn(turn);
  const auto from = static_cast<uint32_t>(__cvta_generic_to_shared(part));
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 16;" ::"l"(sums), "r"(from) : "memory");  //~ [bulk] data-race
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
  __threadfence();
  atomicAdd(turn, 1);
}
TWINS(bulk) { reduce_in_turn<Bug><<<3, 1>>>(Zeros<float>(4), Zeros<>(1)); }
