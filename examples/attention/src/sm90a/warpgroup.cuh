// The roles in a block. Its first warpgroup, the producer, moves data. The other two, the consumers, compute.
#pragma once

#include "common/fragment.cuh"

namespace attention::sm90a {

constexpr int kGroupWarps = 4;
constexpr int kGroupThreads = kGroupWarps * kWarpSize;
constexpr int kGroupRows = kGroupWarps * kFragmentRows;

constexpr int kConsumers = 2;
constexpr int kConsumerWarps = kConsumers * kGroupWarps;
constexpr int kThreads = (1 + kConsumers) * kGroupThreads;

/// Each thread starts with 168 registers, an even share of the SM's. The producer gives most of its own away.
DEVICE void become_producer() { asm volatile("setmaxnreg.dec.sync.aligned.u32 24;"); }
DEVICE void become_consumer() { asm volatile("setmaxnreg.inc.sync.aligned.u32 240;"); }

/// Makes the consumers start their products by turns, so that one's softmax runs beside the other's products (Shah and
/// others, "FlashAttention-3", section 3.1). Each waits at a named barrier of its own, at which the other only arrives.
class PingPong {
 public:
  DEVICE explicit PingPong(int consumer) : consumer_(consumer) {
    if (consumer == 1) pass();
  }

  DEVICE void wait() const { asm volatile("bar.sync %0, %1;" : : "r"(kFirst + consumer_), "n"(kBoth) : "memory"); }
  DEVICE void pass() const {
    asm volatile("bar.arrive %0, %1;" : : "r"(kFirst + 1 - consumer_), "n"(kBoth) : "memory");
  }

 private:
  static constexpr int kFirst = 1;  // barrier 0 is __syncthreads()
  static constexpr int kBoth = kConsumers * kGroupThreads;
  int consumer_;
};

}  // namespace attention::sm90a
