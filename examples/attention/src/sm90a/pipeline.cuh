// A ring of buffers in shared memory, which some warps fill while others use them.
//
// Items are numbered from 0, and item n lives in stage n % kStages. Each stage has two mbarriers: `full` completes a
// phase when an item is written, and `empty` when all its readers are done. A wait names its phase by parity.
#pragma once

#include "common/tile.cuh"

namespace attention::sm90a {

class Barrier {
 public:
  DEVICE void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(address()), "r"(arrivals) : "memory");
  }

  /// One arrival for the whole warp, after all that its lanes did.
  DEVICE void arrive_as_warp() {
    __syncwarp();
    if (lane_index() == 0) arrive();
  }

  DEVICE void arrive() { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(address()) : "memory"); }

  /// Arrives, and keeps the phase open until copies have brought this many bytes.
  DEVICE void arrive_and_expect(uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(address()), "r"(bytes) : "memory");
  }

  DEVICE void wait(uint32_t parity) {
    uint32_t done;
    do {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(done)
                   : "r"(address()), "r"(parity)
                   : "memory");
    } while (!done);
  }

  DEVICE uint32_t address() const { return shared_address(&state_); }

 private:
  uint64_t state_;
};

template <int kStages>
class Pipeline {
 public:
  /// By one thread, before a __syncthreads(). The counts are of arrivals for each item.
  DEVICE void init(int writers, int readers) {
    for (int stage = 0; stage < kStages; ++stage) {
      full_[stage].init(writers);
      empty_[stage].init(readers);
    }
  }

  /// Returns the item's stage, once it is free. A new barrier counts its phase -1 as complete, so the first round
  /// passes.
  DEVICE int wait_until_free(uint32_t item) {
    empty(item).wait((item / kStages + 1) % 2);
    return item % kStages;
  }

  /// Returns the item's stage, once it is written.
  DEVICE int wait_until_full(uint32_t item) {
    full(item).wait(item / kStages % 2);
    return item % kStages;
  }

  DEVICE Barrier& full(uint32_t item) { return full_[item % kStages]; }
  DEVICE Barrier& empty(uint32_t item) { return empty_[item % kStages]; }

 private:
  Barrier full_[kStages], empty_[kStages];
};

/// TMA and wgmma reach memory by another route, the async proxy. Barriers alone do not order that with a thread's
/// ordinary accesses, so the thread runs this before it hands a buffer to them.
DEVICE void fence_shared_for_async() { asm volatile("fence.proxy.async.shared::cta;" : : : "memory"); }
DEVICE void fence_global_for_async() { asm volatile("fence.proxy.async.global;" : : : "memory"); }

}  // namespace attention::sm90a
