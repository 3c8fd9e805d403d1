// The lanes of one warp write, and some of them set a flag for a kernel on another stream.
//@ env: CUDA_MODULE_LOADING=EAGER
//@ scenarios: no_sync warp_sync block_sync sync_too_early sync_too_late own_flags own_part other_part same_word
//@ scenarios: second_round
#include <cuda/atomic>

#include "scenarios.h"

using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

struct Box {
  int flags[32], values[64], copies[32];
};

enum Way { kNoSync, kWarpSync, kBlockSync, kSyncTooEarly, kSyncTooLate, kOwnFlags, kOwnPart, kOtherPart, kSameWord, kSecondRound };

template <Way way> __global__ void produce(Box* box) {
  const int lane = threadIdx.x;
  for (int round = 0; round < 2; ++round) {
    if (way == kSyncTooEarly) __syncwarp();
    box->values[32 * round + (way == kSameWord ? 0 : lane)] = 7;
    //~^ [no_sync, sync_too_early, sync_too_late, other_part, second_round] stream-race: call `__syncwarp()`
    if (way == kWarpSync || (way == kSecondRound && round == 0)) __syncwarp();
    if (way == kBlockSync) __syncthreads();
    const int setters = way == kOwnFlags ? 32 : way == kOwnPart || way == kOtherPart ? 8 : 1;
    if (lane < setters) Flag(box->flags[lane]).store(round + 1, cuda::memory_order_release);
    if (way == kSyncTooLate) __syncwarp();
    if (way != kSecondRound) return;
  }
}

__global__ void consume(Box* box, Way way) {
  const int lane = threadIdx.x, round = way == kSecondRound;
  while (Flag(box->flags[way == kOwnFlags || way == kOwnPart ? lane : 0]).load(cuda::memory_order_acquire) <= round) {}
  box->copies[lane] = box->values[32 * round + (way == kSameWord ? 0 : lane)];
}

template <Way way> static void hand_over(int readers = 32) {
  Box* box;
  OK(cudaMalloc(&box, sizeof *box));
  OK(cudaMemset(box, 0, sizeof *box));
  OK(cudaDeviceSynchronize());
  consume<<<1, readers, 0, new_stream()>>>(box, way);
  produce<way><<<1, 32, 0, new_stream()>>>(box);
  OK(cudaDeviceSynchronize());
  EXPECT(fetch(&box->copies[readers - 1]) == 7);
  OK(cudaFree(box));
}
SCENARIO(no_sync) { hand_over<kNoSync>(); }
SCENARIO(warp_sync) { hand_over<kWarpSync>(); }
SCENARIO(block_sync) { hand_over<kBlockSync>(); }
SCENARIO(sync_too_early) { hand_over<kSyncTooEarly>(); }
SCENARIO(sync_too_late) { hand_over<kSyncTooLate>(); }
SCENARIO(own_flags) { hand_over<kOwnFlags>(); }
SCENARIO(own_part) { hand_over<kOwnPart>(8); }
SCENARIO(other_part) { hand_over<kOtherPart>(9); }
SCENARIO(same_word) { hand_over<kSameWord>(); }
SCENARIO(second_round) { hand_over<kSecondRound>(); }
