// The edges of the memory model: where a release ends, what a narrow fence covers, and what the race check allows.
//@ scenarios: relay relay_ok reused_barrier reused_barrier_ok guess_for_other_word guess_for_other_word_ok
//@ scenarios: ticket_shuffled ticket_shuffled_unfenced all_clear_counter all_clear_counter_ok
//@ scenarios: swap_tried_once init_fence init_fence_ok shared_fence shared_fence_ok last_block last_block_ok
//@ scenarios: reduced_sum reduced_sum_ok spare_threads spare_threads_ok pair_of_blocks
//@ scenarios: spare_choice spare_choice_ok guess_in_two_fields
//@ scenarios: appended_by_each appended_differently appended_by_others
//@ scenarios: unfenced_init unfenced_init_ok read_together read_together_ok late_init late_init_ok
#include <cooperative_groups.h>

#include <cuda/atomic>

#include "twins.h"

template <bool Bug> __global__ void pass_on(int* data, int* stage, int* out) {
  cuda::atomic_ref<int, cuda::thread_scope_device> turn(*stage);
  while (turn.load(cuda::memory_order_relaxed) != blockIdx.x) continue;
  if (blockIdx.x == 0) *data = 7;
  if (blockIdx.x != 1) __threadfence();
  if (blockIdx.x == 2) *out = *data;  //~ [relay] data-race
  Bug ? turn.store(blockIdx.x + 1, cuda::memory_order_relaxed) : (void)turn.fetch_add(1, cuda::memory_order_relaxed);
}
TWINS(relay) { pass_on<Bug><<<3, 1>>>(Zeros<>(1), Zeros<>(1), Raw<>(1)); }

__device__ void grid_barrier(int* arrivals, int target) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrivals, 1);
    while (atomicAdd(arrivals, 0) < target) continue;
    __threadfence();
  }
  __syncthreads();
}
template <bool Bug> __global__ void shift(int* cells, int* arrivals) {
  for (int round = 1; round < 5; round += 2) {
    const int next = cells[(global_id() + 32) % 128];  //~ [reused_barrier] data-race
    grid_barrier(arrivals, Bug ? 4 : 4 * round);
    cells[global_id()] = next + 1;
    grid_barrier(arrivals, Bug ? 4 : 4 * round + 4);
  }
}
//@ [reused_barrier, reused_barrier_ok] options: --schedules 10
TWINS(reused_barrier) { shift<Bug><<<4, 32>>>(Zeros<>(128), Zeros<>(1)); }

__global__ void swap_other(int* words) {
  if (blockIdx.x == 0) return (void)atomicAdd(words, 1);
  for (int guess = words[0], seen; (seen = atomicCAS(words + 1, guess, 7)) != guess;) guess = seen;  //~ [guess_for_other_word] data-race
}
__global__ void swap_same(int* words) {
  for (int guess = words[1], seen; (seen = atomicCAS(words + 1, guess, guess + 1)) != guess;) guess = seen;
}
TWINS(guess_for_other_word) { (Bug ? swap_other : swap_same)<<<2, 1>>>(Zeros<>(2)); }

// As the compiler loads a complex number.
__global__ void swap_pair(unsigned long long* pair) {
  unsigned long long guess, seen;
  asm volatile("{.reg .b32 a, b; ld.v2.u32 {a, b}, [%1]; mov.b64 %0, {a, b};}" : "=l"(seen) : "l"(pair));
  do seen = atomicCAS(pair, guess = seen, seen + 1);
  while (seen != guess);
}
SCENARIO(guess_in_two_fields) { swap_pair<<<2, 1>>>(Zeros<unsigned long long>(1)); }

__global__ void swap_once(int* word) {
  const int guess = *word;  //~ [swap_tried_once] data-race
  atomicCAS(word, guess, guess + 1);
}
SCENARIO(swap_tried_once) { swap_once<<<2, 1>>>(Zeros<>(1)); }

template <bool Bug> __global__ void __cluster_dims__(2) after_init(int* out) {
  __shared__ uint64_t barrier;
  __shared__ int value;
  const unsigned at = __cvta_generic_to_shared(&barrier);
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(at) : "memory");
    value = blockIdx.x;
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at) : "memory");
  if (!Bug) __syncthreads();
  out[global_id()] = value;  //~ [init_fence] data-race
}
TWINS(init_fence) { after_init<Bug><<<2, 64>>>(Raw<>(128)); }

// With no fence, a block may use only its own mbarrier.
template <bool Bug> __global__ void __cluster_dims__(2) after_unfenced_init() {
  __shared__ uint64_t barrier;
  unsigned at = __cvta_generic_to_shared(&barrier);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(at) : "memory");
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  asm volatile("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(at) : "r"(blockIdx.x ^ Bug));
  asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(at) : "memory");  //~ [unfenced_init] data-race
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
TWINS(unfenced_init) { after_unfenced_init<Bug><<<2, 64>>>(); }

// A fence covers what its warp initialises afterwards, but only until the cluster's barrier.
template <bool Bug> __global__ void __cluster_dims__(2) init_after_fence() {
  __shared__ uint64_t barrier;
  unsigned at = __cvta_generic_to_shared(&barrier);
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  if (Bug) asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(at) : "memory");
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  asm volatile("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(at) : "r"(blockIdx.x ^ 1));
  asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(at) : "memory");  //~ [late_init] data-race
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
TWINS(late_init) { init_after_fence<Bug><<<2, 64>>>(); }

template <bool Bug> __global__ void __cluster_dims__(2) after_shared_fence(int* staged, int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = staged[global_id()] = 1;
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  out[global_id()] = Bug ? staged[global_id() ^ 32] : tile[threadIdx.x ^ 32];  //~ [shared_fence] data-race
}
TWINS(shared_fence) { after_shared_fence<Bug><<<2, 64>>>(Raw<>(128), Raw<>(128)); }

template <bool Bug> __global__ void sum_at_last(int* parts, unsigned* done, int* out) {
  parts[blockIdx.x] = 1;
  __threadfence();
  if (atomicInc(done, gridDim.x) != gridDim.x - 1) return;
  if (!Bug) __threadfence();
  for (int i = 0; i < gridDim.x; ++i) *out += parts[i];  //~ [last_block] warning data-race: __threadfence() after
}
TWINS(last_block) { sum_at_last<Bug><<<3, 1>>>(Raw<>(3), Zeros<unsigned>(1), Zeros<>(1)); }

// As in Kokkos, the warp learns by a shuffle that its block is the last.
template <bool Fences> __global__ void sum_in_last_warp(int* parts, unsigned* count, int* out) {
  unsigned ticket = 0;
  if (threadIdx.x == 0) parts[blockIdx.x] = 1;
  if (Fences) __threadfence();
  if (threadIdx.x == 0) ticket = atomicAdd(count, 1);
  if (__shfl_sync(~0U, ticket, 0) == 2 && threadIdx.x == 1) *out = parts[1];
  //~^ [ticket_shuffled] warning data-race: __threadfence() after
  //~^^ [ticket_shuffled_unfenced] data-race
}
SCENARIO(ticket_shuffled) { sum_in_last_warp<true><<<3, 32>>>(Zeros<>(3), Zeros<unsigned>(1), Zeros<>(1)); }
SCENARIO(ticket_shuffled_unfenced) { sum_in_last_warp<false><<<3, 32>>>(Zeros<>(3), Zeros<unsigned>(1), Zeros<>(1)); }

template <bool Bug> __global__ void clear_together(unsigned* count) {
  const bool is_last = threadIdx.x == 0 && atomicAdd(count, 1) == gridDim.x - (Bug ? 2 : 1);
  if (__syncthreads_or(is_last)) *count = 0;  //~ [all_clear_counter] data-race
}
TWINS(all_clear_counter) { clear_together<Bug><<<3, 96>>>(Zeros<unsigned>(1)); }

template <bool Bug> __global__ void sum_of_squares(const float* in, float* out) {
  const float x = in[threadIdx.x % 32] * 0.1f + 0.37f;
  float sum = fmaf(x, x, __shfl_xor_sync(kFull, x * x, 1));
#pragma unroll
  for (int bit = 2; bit < (Bug ? 16 : 32); bit *= 2) sum += __shfl_xor_sync(kFull, sum, bit);
  *out = sum;  //~ [reduced_sum] data-race
}
TWINS(reduced_sum) {
  Raw<float> out(1);
  sum_of_squares<Bug><<<1, 64>>>(Ramp<float>(32), out);
  out.all();
}

/// Both warps load the tile, and the first stores it.
template <bool Bug> __global__ void in_place(int* data, int* out) {
  int* element = data + threadIdx.x % 32;
  int value;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(element));  //~ [spare_threads] data-race
  asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0; @p st.global.u32 [%0], %1;}" ::"l"(element), "r"(value + 1), "r"(threadIdx.x & 32));
  if (Bug) out[threadIdx.x] = value;
}
TWINS(spare_threads) { in_place<Bug><<<1, 64>>>(Ramp<>(32), Raw<>(64)); }

// The other threads may take either way, unless they too store something on one of them.
template <bool AllStore>
__global__ void raise_to_one(int* word, int* out) {
  if (*word >= 1) return;  //~ [spare_choice] data-race
  asm volatile(
      "{ .reg .u32 t; .reg .pred first; mov.u32 t, %%tid.x; setp.eq.u32 first, t, 0; @first st.global.u32 [%0], 1; }"
      :: "l"(word));
  if (AllStore) out[threadIdx.x] = 1;
}
TWINS(spare_choice) { raise_to_one<Bug><<<1, 64>>>(Ramp<>(1), Raw<>(64)); }

template <bool Bug> __global__ void scale_by_one_of_them(int* data) {
  if (Bug && __any_sync(kFull, data == nullptr)) return;  // it comes before the load, so it is of no help
  int pivot = data[7];                                    //~ [read_together] data-race
  if (!Bug) pivot += __shfl_xor_sync(kFull, threadIdx.x, 1);
  data[threadIdx.x] = pivot;
}
TWINS(read_together) { scale_by_one_of_them<Bug><<<1, 32>>>(Ramp<>(32)); }

__global__ void __cluster_dims__(4) into_even_block(int* out) {
  __shared__ int slots[2];
  const auto cluster = cooperative_groups::this_cluster();
  slots[0] = slots[1] = 0;
  cluster.sync();
  const unsigned at = __cvta_generic_to_shared(&slots[cluster.block_rank() % 2]);
  asm volatile("st.shared::cluster.u32 [%0], %1;" ::"r"(at & ~(1U << 24)), "r"(cluster.block_rank()) : "memory");
  cluster.sync();
  out[blockIdx.x] = slots[0] + slots[1];
}
SCENARIO(pair_of_blocks) {
  Raw<> out(4);
  into_even_block<<<4, 1>>>(out);
  EXPECT(out.all() == std::vector({1, 0, 5, 0}));
}

// As in attention with a cache: each block appends the same new keys, and then reads the whole cache.
__global__ void append_and_read(int* cache, int step, unsigned writers, int* out) {
  if (blockIdx.x < writers) cache[threadIdx.x] = threadIdx.x + step * blockIdx.x;
  __syncthreads();
  out[global_id()] = cache[63 - threadIdx.x];
  //~^ [appended_differently, appended_by_others] data-race
}
SCENARIO(appended_by_each) { append_and_read<<<4, 64>>>(Zeros<>(64), 0, 4, Raw<>(256)); }
SCENARIO(appended_differently) { append_and_read<<<4, 64>>>(Zeros<>(64), 1, 4, Raw<>(256)); }
SCENARIO(appended_by_others) { append_and_read<<<4, 64>>>(Zeros<>(64), 0, 3, Raw<>(256)); }
