// Misused barriers and masks, waits that never end, and slow kernels that do.
//@ scenarios: split_warp split_warp_ok split_block exited_threads one_function_two_callers one_function_two_callers_ok
//@ scenarios: mask_too_wide mask_too_wide_ok mask_too_narrow masks_disagree masks_disagree_ok partial_warp
//@ scenarios: collectives_in_both_branches count_too_large count_too_large_ok crossed_ids counts_differ ragged_count
//@ scenarios: no_such_barrier arrivals_left_over spin spin_ok back_off back_off_ok counted_spin counted_spin_ok
//@ scenarios: block_spin block_spin_ok spin_gives_up spin_times_out clock_wait slow_arithmetic cycle_in_list
//@ scenarios: cycle_in_list_ok full_table full_table_ok lock_kept lock_kept_ok lock_across_barrier
//@ scenarios: lock_across_barrier_ok more_blocks_than_fit more_blocks_than_fit_ok lanes_wait_for_each_other plain_flag
//@ scenarios: plain_flag_ok waits_for_later_kernel waits_for_later_kernel_ok host_never_answers host_never_answers_ok
//@ scenarios: matrix_without_whole_warp matrix_without_whole_warp_ok last_round_is_partial
//@ [waits_for_later_kernel_ok] env: CUDA_MODULE_LOADING=EAGER
#include <unistd.h>

#include "twins.h"

__global__ void two_barriers(int* out, int split) {
  if (threadIdx.x < split) {
    out[threadIdx.x] = 1;
    __syncthreads();  //~ [split_warp] barrier-error //~ [split_block] warning barrier-error
    out[threadIdx.x + 64] = 3;
  } else {
    atomicAdd(out + threadIdx.x, 2);
    __syncthreads();
    atomicAdd(out + threadIdx.x + 64, 2);
  }
}
TWINS(split_warp) { two_barriers<<<1, 64>>>(Zeros<>(128), Bug ? 16 : 64); }
SCENARIO(split_block) { two_barriers<<<1, 64>>>(Zeros<>(128), 32); }

__global__ void leave_early(int* out, int n) {
  __shared__ int tile[96];
  if (threadIdx.x >= n) return;
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[n - 1 - threadIdx.x];
}
SCENARIO(exited_threads) { leave_early<<<1, 96>>>(Raw<>(40), 40); }

__device__ __noinline__ void meet() {
  __syncthreads();  //~ [one_function_two_callers] barrier-error
}
__global__ void two_callers(int* out, int split) {
  if (threadIdx.x < split) {
    meet();
    out[threadIdx.x] = 1;
  }
  meet();
  out[threadIdx.x + 64] = 1;
}
TWINS(one_function_two_callers) { two_callers<<<1, 64>>>(Raw<>(128), Bug ? 32 : 64); }

__global__ void shuffle_some(int* out, int n, unsigned mask) {
  int value = threadIdx.x;
  if (threadIdx.x < n) value += __shfl_xor_sync(mask, value, 1);  //~ [mask_too_wide] deadlock //~ [mask_too_narrow] barrier-error
  __syncthreads();
  out[threadIdx.x] = value;
}
TWINS(mask_too_wide) { shuffle_some<<<1, 32>>>(Raw<>(32), 16, Bug ? kFull : 0xffff); }
SCENARIO(mask_too_narrow) { shuffle_some<<<1, 32>>>(Raw<>(32), 20, 0xffff); }

__global__ void warp_barrier(unsigned low, unsigned high) {
  __syncwarp(threadIdx.x < 16 ? low : high);  //~ [masks_disagree] barrier-error
}
TWINS(masks_disagree) { warp_barrier<<<1, 32>>>(Bug ? kFull : 0xffff, 0xffff0000); }
SCENARIO(partial_warp) { warp_barrier<<<1, 20>>>(kFull, kFull); }

__global__ void both_sides(int* out) {
  int value = threadIdx.x;
  if (threadIdx.x % 2) {
    value = __shfl_xor_sync(kFull, value * 3, 1);
    atomicAdd(out + 32, 1);
    __syncwarp();
  } else {
    value = __shfl_xor_sync(kFull, value + 100, 1);
    __syncwarp();
  }
  const unsigned peers = __match_any_sync(kFull, threadIdx.x % 3);
  out[threadIdx.x] = value + __reduce_add_sync(peers, 1);
}
SCENARIO(collectives_in_both_branches) {
  Zeros<> out(33);
  both_sides<<<1, 32>>>(out);
  EXPECT(out.all()[0] == 14 && out.all()[1] == 111);
}

__global__ void named(int low_id, int high_id, int low_count, int high_count) {
  const bool low = threadIdx.x < 32;
  asm volatile("bar.sync %0, %1;" ::"r"(low ? low_id : high_id), "r"(low ? low_count : high_count));  //~ [count_too_large, crossed_ids] deadlock //~ [counts_differ, ragged_count, no_such_barrier] barrier-error
}
TWINS(count_too_large) { named<<<1, 64>>>(1, 1, Bug ? 96 : 64, Bug ? 96 : 64); }
SCENARIO(crossed_ids) { named<<<1, 64>>>(1, 2, 64, 64); }
SCENARIO(counts_differ) { named<<<1, 64>>>(1, 1, 64, 32); }
SCENARIO(ragged_count) { named<<<1, 64>>>(1, 1, 48, 48); }
SCENARIO(no_such_barrier) { named<<<1, 64>>>(16, 16, 64, 64); }

__global__ void arrive_then_sync() {
  if (threadIdx.x >= 64) return;
  if (threadIdx.x < 32) asm volatile("bar.arrive 1, 96;");
  asm volatile("bar.sync 1, 96;");
  if (threadIdx.x < 32) asm volatile("bar.arrive 2, 64;");
}
SCENARIO(arrivals_left_over) { arrive_then_sync<<<2, 96>>>(); }

enum Spin { kPlain, kBackOff, kCounted, kBounded, kTimed, kWholeBlock };
template <Spin kSpin> __global__ void await(volatile int* flag, int* out, bool sets) {
  if (blockIdx.x == 1) {
    if (sets) *flag = 1;
    return;
  }
  const long long start = clock64();
  int tries = 0;
  unsigned pause = 8;
  while (kSpin == kWholeBlock ? !__syncthreads_or(*flag) : *flag == 0) {  //~ [spin, back_off, counted_spin, block_spin] deadlock
    if (kSpin == kBackOff) __nanosleep(pause = min(2 * pause, 4096));
    if (kSpin == kCounted || kSpin == kBounded) ++tries;
    if (kSpin == kBounded && tries == 20000) break;
    if (kSpin == kTimed && clock64() - start > 20000000) break;
  }
  out[threadIdx.x] = tries;
}
template <Spin kSpin> void run_await(bool sets) { await<kSpin><<<2, 64>>>(Zeros<>(1), Raw<>(64), sets); }
TWINS(spin) { run_await<kPlain>(!Bug); }
TWINS(back_off) { run_await<kBackOff>(!Bug); }
TWINS(counted_spin) { run_await<kCounted>(!Bug); }
TWINS(block_spin) { run_await<kWholeBlock>(!Bug); }
SCENARIO(spin_gives_up) { run_await<kBounded>(false); }
SCENARIO(spin_times_out) { run_await<kTimed>(false); }

__global__ void idle(long long nanoseconds) {
  long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < nanoseconds);
}
SCENARIO(clock_wait) { idle<<<2, 32>>>(200'000'000), cudaDeviceSynchronize(); }

__global__ void iterate(unsigned* out, unsigned goal) {
  unsigned state = 1;
  while (state != goal) state = (state * 5 + 1) % (1 << 22);
  *out = state;
}
SCENARIO(slow_arithmetic) { iterate<<<1, 1>>>(Raw<unsigned>(1), 0); }

__global__ void follow(const int* next, int* out) {
  int at = 1;
  while (at != 0) at = next[at];  //~ [cycle_in_list] deadlock
  *out = at;
}
TWINS(cycle_in_list) { follow<<<1, 1>>>(std::conditional_t<Bug, Ramp<>, Zeros<>>(2), Raw<>(1)); }

__global__ void insert(int* table, int slots) {
  int at = threadIdx.x % slots;
  while (atomicCAS(table + at, 0, 1) != 0) at = (at + 1) % slots;  //~ [full_table] deadlock
}
TWINS(full_table) { insert<<<1, 64>>>(Zeros<>(64), Bug ? 50 : 64); }

__device__ void take(int* lock) {
  while (atomicCAS(lock, 0, 1) != 0) {}  //~ [lock_kept, lock_across_barrier] deadlock
}
__global__ void forget_to_unlock(int* lock, int forgetful) {
  take(lock);
  if (global_id() != forgetful) atomicExch(lock, 0);
}
TWINS(lock_kept) { forget_to_unlock<<<4, 64>>>(Zeros<>(1), Bug ? 3 : -1); }

template <bool Bug> __global__ void hold_lock(int* lock) {
  if (Bug || threadIdx.x == 0) take(lock);
  __syncthreads();
  if (Bug || threadIdx.x == 0) atomicExch(lock, 0);
}
TWINS(lock_across_barrier) { hold_lock<Bug><<<2, 64>>>(Zeros<>(1)); }

__global__ void __launch_bounds__(1024) meet_all_blocks(int* arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) {}  //~ [more_blocks_than_fit] deadlock: cannot start
  }
  __syncthreads();
}
TWINS(more_blocks_than_fit) {
  int per_sm, sms;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, meet_all_blocks, 1024, 0));
  OK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  meet_all_blocks<<<per_sm * sms + Bug, 1024>>>(Zeros<>(1));
}

__global__ void lanes_in_turn(int* out) {
  __shared__ volatile int turn;
  if (threadIdx.x == 0) turn = 63;
  __syncthreads();
  while (turn != threadIdx.x) {}
  out[threadIdx.x] = 1;
  turn = threadIdx.x - 1;
}
SCENARIO(lanes_wait_for_each_other) { lanes_in_turn<<<1, 64>>>(Raw<>(64)); }

// The compiler reads a plain flag once.
template <class Flag> __global__ void await_warp(int* out) {
  __shared__ int ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) *(Flag*)&ready = 1;
  while (threadIdx.x == 0 && *(Flag*)&ready == 0) asm volatile("");  //~ [plain_flag] data-race
  out[threadIdx.x] = 1;
}
TWINS(plain_flag) { await_warp<std::conditional_t<Bug, int, volatile int>><<<1, 64>>>(Raw<>(64)); }

__global__ void await_flag(volatile int* flag) {
  while (*flag == 0) {}  //~ [waits_for_later_kernel, host_never_answers] deadlock
}
__global__ void set_flag(volatile int* flag) { *flag = 1; }
TWINS(waits_for_later_kernel) {
  Zeros<> flag(1);
  OK(cudaDeviceSynchronize());
  await_flag<<<1, 32>>>(flag);
  set_flag<<<1, 1, 0, Bug ? nullptr : new_stream()>>>(flag);
  cudaDeviceSynchronize();
}
TWINS(host_never_answers) {
  Ints flag(kPinned, 1);
  await_flag<<<1, 32>>>(flag);
  usleep(300'000);
  if (!Bug) *(volatile int*)flag.at = 1;
  cudaDeviceSynchronize();
}

__global__ void load_fragment(unsigned* out, int lanes) {
  __shared__ __align__(16) unsigned tile[32];
  tile[threadIdx.x] = 1;
  __syncwarp();
  if (threadIdx.x >= lanes) return;
  const unsigned row = __cvta_generic_to_shared(tile + threadIdx.x % 8 * 4);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(out[threadIdx.x]) : "r"(row));  //~ [matrix_without_whole_warp] barrier-error
}
TWINS(matrix_without_whole_warp) { load_fragment<<<1, 32>>>(Raw<unsigned>(32), Bug ? 20 : 32); }

// Some threads make one round more than the others, who then exit.
__global__ void uneven_rounds(int* out, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    out[i] = __shfl_sync(kFull, i, 0);
    __syncthreads();
  }
}
SCENARIO(last_round_is_partial) { uneven_rounds<<<1, 64>>>(Raw<>(100), 100); }
