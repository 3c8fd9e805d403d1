// The roles in a block. Its first warpgroup, the producer, moves data. The others, the consumers, compute.
#pragma once

#include "common/fragment.cuh"

namespace attention::sm90a {

constexpr int kGroupWarps = 4;
constexpr int kGroupThreads = kGroupWarps * kWarpSize;
constexpr int kGroupRows = kGroupWarps * kFragmentRows;

/// A block starts with the SM's 65,536 registers shared evenly. The producer needs few, and gives up the rest.
template <int kConsumers>
struct Registers {
  static_assert(kConsumers == 2 || kConsumers == 3);
  static constexpr int kProducer = kConsumers == 2 ? 24 : 32;
  static constexpr int kConsumer = kConsumers == 2 ? 240 : 160;

  static DEVICE void become_producer() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(kProducer)); }
  static DEVICE void become_consumer() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(kConsumer)); }
};

/// Makes the consumers start their products in rotation, so that one's softmax runs beside another's products (Shah and
/// others, "FlashAttention-3", section 3.1). Each has a named barrier, at which it meets the one before it.
template <int kConsumers>
class Rotation {
 public:
  DEVICE explicit Rotation(int consumer) : consumer_(consumer) {
    if (consumer == kConsumers - 1) pass();
  }

  DEVICE void wait() const { asm volatile("bar.sync %0, %1;" : : "r"(kFirst + consumer_), "n"(kPair) : "memory"); }

  DEVICE void pass() const {
    const int next = consumer_ + 1 == kConsumers ? 0 : consumer_ + 1;
    asm volatile("bar.arrive %0, %1;" : : "r"(kFirst + next), "n"(kPair) : "memory");
  }

 private:
  static constexpr int kFirst = 1;  // barrier 0 is __syncthreads()
  static constexpr int kPair = 2 * kGroupThreads;
  int consumer_;
};

}  // namespace attention::sm90a
