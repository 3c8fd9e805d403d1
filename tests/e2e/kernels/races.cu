// Races within a block and across blocks, with CUDA C's own barriers, fences and atomics.
//@ scenarios: vote_as_fence vote_as_fence_ok other_half_warp other_half_warp_ok other_warp scan_in_place
//@ scenarios: scan_in_place_ok clear_then_add clear_then_add_ok plain_read_of_atomic plain_read_of_atomic_ok
//@ scenarios: lost_update lost_update_ok lost_update_in_warp different_values different_values_ok dump_slot
//@ scenarios: same_value_strict colliding_scatter colliding_scatter_ok bit_fields bit_fields_ok relay_ok
//@ scenarios: relay_beyond_the_gpu relay_sampled relay_schedules no_release no_acquire block_fence fence_after_flag
//@ scenarios: flag_before_barrier last_block_fenced last_block_volatile counter_cleared_early counter_cleared_early_ok
//@ scenarios: wrong_lock wrong_lock_ok other_schedule compare_and_swap barrier_is_not_global barrier_is_not_global_ok
//@ scenarios: named_barrier named_barrier_ok arrive_does_not_wait arrive_does_not_wait_ok broadcast_slot_reused
//@ scenarios: broadcast_slot_reused_ok free_under_writer free_under_writer_ok one_kernel one_block
//@ scenarios: passed_on passed_on_ok
#include <cuda/atomic>

#include "twins.h"

template <bool Bug> __global__ void neighbours(int* out) {
  __shared__ int tile[32];
  tile[threadIdx.x] = threadIdx.x;
  Bug ? (void)__ballot_sync(kFull, out != nullptr) : __syncwarp();
  out[threadIdx.x] = tile[threadIdx.x ^ 1];  //~ [vote_as_fence] data-race: __syncwarp
}
TWINS(vote_as_fence) { neighbours<Bug><<<1, 32>>>(Raw<>(32)); }

__global__ void half_warps(int* out, int partner) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  __syncwarp(threadIdx.x % 32 < 16 ? 0xffff : 0xffff0000);
  out[threadIdx.x] = tile[threadIdx.x ^ partner];  //~ [other_half_warp, other_warp] data-race
}
TWINS(other_half_warp) { half_warps<<<1, 64>>>(Raw<>(64), Bug ? 16 : 8); }
SCENARIO(other_warp) { half_warps<<<1, 64>>>(Raw<>(64), 32); }

template <bool Bug> __global__ void scan(int* data) {
  __shared__ int tile[128];
  const int t = threadIdx.x;
  tile[t] = data[t];
#pragma unroll
  for (int step = 1; step < 128; step *= 2) {
    __syncthreads();
    const int below = t >= step ? tile[t - step] : 0;  //~ [scan_in_place] data-race
    if (!Bug) __syncthreads();
    tile[t] += below;
  }
  data[t] = tile[t];
}
TWINS(scan_in_place) {
  Ramp<> data(128);
  scan<Bug><<<1, 128>>>(data);
  PROMISE(data.all()[127] == 127 * 64);
}

template <bool Bug> __global__ void count(int* out) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;  //~ [clear_then_add] data-race
  if (!Bug) __syncthreads();
  atomicAdd(&total, 1);
  __syncthreads();
  out[threadIdx.x] = total;
}
TWINS(clear_then_add) { count<Bug><<<1, 64>>>(Raw<>(64)); }

template <bool Bug> __global__ void add_then_read(int* total, int* out) {
  atomicAdd(total, 1);
  if (!Bug) __syncthreads();
  out[threadIdx.x] = *total;  //~ [plain_read_of_atomic] data-race
}
TWINS(plain_read_of_atomic) { add_then_read<Bug><<<1, 64>>>(Zeros<>(1), Raw<>(64)); }

__global__ void increment(int* total) {
  *total += 1;  //~ [lost_update, lost_update_in_warp] data-race
}
TWINS(lost_update) { increment<<<Bug ? 2 : 1, 1>>>(Zeros<>(1)); }
SCENARIO(lost_update_in_warp) { increment<<<1, 2>>>(Zeros<>(1)); }

__global__ void mark(int* slot, int scale) {
  *slot = 1 + global_id() * scale;  //~ [different_values, same_value_strict] data-race
}
TWINS(different_values) {
  Raw<> slot(1);
  mark<<<4, 64>>>(slot, Bug);
  slot.all();
}
SCENARIO(dump_slot) { mark<<<4, 64>>>(Raw<>(1), 1); }
//@ [same_value_strict] options: --strict
SCENARIO(same_value_strict) { mark<<<4, 64>>>(Raw<>(1), 0); }

__global__ void scatter(const int* keys, int* out, int slots) {
  out[keys[global_id()] % slots] = global_id();  //~ [colliding_scatter] data-race
}
TWINS(colliding_scatter) {
  Zeros<> out(256);
  scatter<<<4, 64>>>(Ramp<>(256), out, Bug ? 255 : 256);
  out.all();
}

struct Bits {
  unsigned char low : 4, high : 4;
};
struct Bytes {
  unsigned char low, high;
};
template <class Pair> __global__ void set_halves(Pair* pairs) {
  if (blockIdx.x == 0) pairs[threadIdx.x].low = 1;  //~ [bit_fields] data-race
  if (blockIdx.x == 1) pairs[threadIdx.x].high = 2;
}
TWINS(bit_fields) {
  Zeros<std::conditional_t<Bug, Bits, Bytes>> pairs(32);
  set_halves<<<2, 32>>>(pairs.at);
  PROMISE(pairs.all()[31].low == 1);
}

enum Fences { kBoth, kNoRelease, kNoAcquire, kBlockOnly, kFenceAfterFlag, kNoBarrier };
// One thread hands over for its whole block.
template <Fences kFences> __global__ void relay(int* data, volatile int* turn) {
  if (threadIdx.x == 0) {
    while (*turn != blockIdx.x) {}
    if (kFences != kNoAcquire) __threadfence();
  }
  __syncthreads();
  data[(threadIdx.x + blockIdx.x * 32) % 64] += 1;  //~ [no_release, no_acquire, block_fence, fence_after_flag, flag_before_barrier] data-race
  if (kFences != kNoBarrier) __syncthreads();
  if (threadIdx.x != 0) return;
  if (kFences == kBlockOnly) __threadfence_block();
  if (kFences == kBoth || kFences == kNoAcquire || kFences == kNoBarrier) __threadfence();
  *turn = blockIdx.x + 1;
  if (kFences == kFenceAfterFlag) __threadfence();
}
template <Fences kFences> void run_relay(int blocks = 4) {
  Zeros<> data(64);
  relay<kFences><<<blocks, 64, 48 << 10>>>(data, Zeros<>(1));
  EXPECT(data.all()[0] == blocks || kFences != kBoth);
}
SCENARIO(relay_ok) { run_relay<kBoth>(); }
SCENARIO(relay_beyond_the_gpu) { run_relay<kBoth>(1000); }
//@ [relay_sampled] options: --sample-blocks 5
//@ [relay_sampled, one_kernel, one_block] incomplete: ran unchecked
//@ [relay_sampled, one_kernel, one_block] status: 0
SCENARIO(relay_sampled) { run_relay<kBoth>(40); }
//@ [relay_schedules] options: --schedules 4
SCENARIO(relay_schedules) { run_relay<kBoth>(100); }
SCENARIO(no_release) { run_relay<kNoRelease>(); }
SCENARIO(no_acquire) { run_relay<kNoAcquire>(); }
SCENARIO(block_fence) { run_relay<kBlockOnly>(); }
SCENARIO(fence_after_flag) { run_relay<kFenceAfterFlag>(); }
SCENARIO(flag_before_barrier) { run_relay<kNoBarrier>(); }

// The form in the CUDA guide, where only the counter is fenced and the sums are read as volatile.
template <class Partial> __global__ void last_block_sums(Partial* partial, unsigned* tickets, int* out) {
  __shared__ bool last;
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = blockIdx.x;
    __threadfence();
    last = atomicInc(tickets, gridDim.x) == gridDim.x - 1;
    if (!std::is_volatile_v<Partial>) __threadfence();
  }
  __syncthreads();
  if (!last) return;
  if (threadIdx.x < gridDim.x) atomicAdd(out, partial[threadIdx.x]);
  if (threadIdx.x == 0) *tickets = 0;
}
template <class Partial> void run_last_block() {
  Zeros<> out(1);
  last_block_sums<Partial><<<16, 32>>>(Raw<>(16).at, Zeros<unsigned>(1), out);
  EXPECT(out.all()[0] == 120);
}
SCENARIO(last_block_fenced) { run_last_block<int>(); }
SCENARIO(last_block_volatile) { run_last_block<volatile int>(); }

template <bool Bug> __global__ void clear_counter(int* counter) {
  const int ticket = atomicAdd(counter, 1);
  if (ticket == (Bug ? 100 : 255)) *counter = 0;  //~ [counter_cleared_early] data-race
}
TWINS(counter_cleared_early) { clear_counter<Bug><<<4, 64>>>(Zeros<>(1)); }

template <bool Bug> __global__ void locked(int* locks, int* total) {
  int* lock = locks + (Bug ? blockIdx.x : 0);
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *total += 1;  //~ [wrong_lock] data-race
  __threadfence();
  atomicExch(lock, 0);
}
TWINS(wrong_lock) {
  Zeros<> total(1);
  locked<Bug><<<3, 64>>>(Zeros<>(3), total);
  PROMISE(total.all()[0] == 192);
}

// A lock orders the two here, but only because of who took it first.
__global__ void outside_lock(int* lock, int* data) {
  if (blockIdx.x == 0) *data = 1;
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  atomicExch(lock, 0);
  if (blockIdx.x == 1) data[1] = *data;  //~ [other_schedule] data-race
}
//@ [other_schedule] options: --schedules 4
//@ [other_schedule] stderr: --seed
SCENARIO(other_schedule) { outside_lock<<<2, 1>>>(Zeros<>(1), Zeros<>(2)); }

__global__ void swap_loops(double* sum, float* most, int* least) {
  auto* bits = (unsigned long long*)sum;
  unsigned long long old = *bits, assumed;
  do {
    assumed = old;
    old = atomicCAS(bits, assumed, __double_as_longlong(1 + __longlong_as_double(assumed)));
  } while (assumed != old);

  const float mine = global_id();
  float seen = *most;
  while (seen < mine) seen = __int_as_float(atomicCAS((int*)most, __float_as_int(seen), __float_as_int(mine)));

  for (int guess = *least; guess > -global_id();) guess = atomicCAS(least, guess, -global_id());
}
SCENARIO(compare_and_swap) {
  Zeros<double> sum(1);
  Zeros<float> most(1);
  swap_loops<<<3, 64>>>(sum, most, Zeros<>(1));
  EXPECT(sum.all()[0] == 192 && most.all()[0] == 191);
}

template <bool Bug> __global__ void clear_in_first_block(int* total) {
  if (Bug && global_id() == 0) *total = 0;  //~ [barrier_is_not_global] data-race
  __syncthreads();
  atomicAdd(total, 1);
}
TWINS(barrier_is_not_global) { clear_in_first_block<Bug><<<2, 32>>>(Zeros<>(1)); }

template <bool Bug> __global__ void hand_over(int* out) {
  __shared__ int slot[32];
  const int lane = threadIdx.x % 32;
  for (int round = 0; round < 4; ++round) {
    if (threadIdx.x < 32) {
      if (!Bug && round > 0) asm volatile("bar.sync 2, 64;" ::: "memory");
      slot[lane] = round;  //~ [named_barrier] data-race
      asm volatile("bar.sync 1, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      out[round * 32 + lane] = slot[31 - lane];
      if (!Bug) asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}
TWINS(named_barrier) { hand_over<Bug><<<1, 64>>>(Raw<>(128)); }

template <bool Bug> __global__ void arrive_only(int* out) {
  __shared__ int slot[64];
  slot[threadIdx.x] = 1;
  if (Bug && threadIdx.x < 32) {
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
  }
  out[threadIdx.x] = slot[63 - threadIdx.x];  //~ [arrive_does_not_wait] data-race
}
TWINS(arrive_does_not_wait) { arrive_only<Bug><<<1, 64>>>(Raw<>(64)); }

template <bool Bug> __global__ void work_queue(int* next, int* out) {
  __shared__ int item;
  while (true) {
    if (threadIdx.x == 0) item = atomicAdd(next, 1);  //~ [broadcast_slot_reused] data-race
    __syncthreads();
    const int mine = item;
    if (!Bug) __syncthreads();
    if (mine >= 8) return;
    out[mine * 64 + threadIdx.x] = mine;
  }
}
TWINS(broadcast_slot_reused) { work_queue<Bug><<<2, 64>>>(Zeros<>(1), Raw<>(512)); }

template <bool Bug> __global__ void shared_heap_block(int* out) {
  __shared__ int* block;
  if (threadIdx.x == 32) block = (int*)malloc(256);
  __syncthreads();
  block[threadIdx.x] = 1;  //~ [free_under_writer] data-race //~ [free_under_writer] use-after-free
  if (!Bug) __syncthreads();
  if (threadIdx.x == 32) free(block);
}
TWINS(free_under_writer) { shared_heap_block<Bug><<<1, 64>>>(Raw<>(64)); }

template <bool Bug> __global__ void pass_on(int* data, int* stage, int* out) {
  cuda::atomic_ref<int, cuda::thread_scope_device> flag(*stage);
  if (global_id() == 0) {
    *data = 7;
    flag.store(1, cuda::memory_order_release);
  } else if (global_id() == 64) {
    while (flag.load(cuda::memory_order_relaxed) != 1) continue;
    flag.exchange(2, Bug ? cuda::memory_order_release : cuda::memory_order_acq_rel);
  } else if (global_id() == 96) {
    while (flag.load(cuda::memory_order_relaxed) != 2) continue;
    __threadfence_block();
    *out = *data;  //~ [passed_on] data-race
  }
}
TWINS(passed_on) { pass_on<Bug><<<2, 64>>>(Zeros<>(1), Zeros<>(1), Raw<>(1)); }

__global__ void produce(int* out) { out[global_id()] = 1; }
__global__ void consume(const int* in, int* out) { out[global_id()] = in[255 - global_id()] + 1; }
void run_pair() {
  Raw<> between(256), out(256);
  increment<<<2, 1>>>(Zeros<>(1));
  produce<<<8, 32>>>(between);
  consume<<<8, 32>>>(between, out);
  EXPECT(out.all()[0] == 2);
}
//@ [one_kernel] options: --kernel consume
SCENARIO(one_kernel) { run_pair(); }
//@ [one_block] options: --sample-blocks 1
SCENARIO(one_block) { run_pair(); }
