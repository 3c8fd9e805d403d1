// What makes the backward pass deterministic.
//
// Floating-point addition is not associative, so dQ depends on the order in which blocks add to it. A semaphore counts
// the blocks that have added to a patch, and each block waits until that count is its own turn.
#pragma once

#include "common/basics.h"

namespace attention {

DEVICE void wait_for_turn(const int* semaphore, int turn) {
  int count;
  do {
    asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(count) : "l"(semaphore) : "memory");
  } while (count != turn);
}

DEVICE void end_turn(int* semaphore) {
  asm volatile("red.release.gpu.global.add.s32 [%0], 1;" : : "l"(semaphore) : "memory");
}

/// Numbers blocks in the order in which they start, which CUDA does not promise of blockIdx. A block only waits for
/// lower numbers, so whatever it waits for is running or done, and cannot be queued behind it.
DEVICE int take_ticket(int* tickets) { return tickets ? atomicAdd(tickets, 1) : blockIdx.x; }

}  // namespace attention
