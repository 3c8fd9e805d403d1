// Release and acquire through memory.
//
// A flag keeps all that was ever released at it, for each scope. A release is entered before its store and an acquire
// looked up after its load, so no lock is needed around the two. Both choices can only add order, never a false alarm.
//
// One order is granted beyond the memory model. Thrust compacts in place with relaxed flags alone: a block reads its
// tile, passes a barrier and stores its flag, and a later block loads the flag, passes a barrier and overwrites the
// tile. A barrier waits for earlier reads to return, so such a chain orders reads before writes, and nothing else.
#pragma once

#include <atomic>

#include "check/order/block_order.h"
#include "engine/simt/events.h"
#include "support/spin_lock.h"

namespace wg::check {

/// What has been released to the whole GPU at each flag. All workers of a launch share it.
class GpuFlags {
 public:
  void release(uintptr_t flag, const Clock& clock);
  Clock released(uintptr_t flag);
  bool has_releases() const { return has_releases_.load(std::memory_order_acquire); }

 private:
  struct alignas(64) Shard {
    SpinLock lock;
    std::unordered_map<uintptr_t, Clock> flags;
  };

  Shard& shard_of(uintptr_t flag) { return shards_[flag * 0x9e3779b97f4a7c15 >> 60]; }

  std::array<Shard, 16> shards_;
  std::atomic<bool> has_releases_ = false;
};

/// The flags as one block sees them.
class Flags {
 public:
  /// `cluster` is the order of the cluster's first block.
  Flags(BlockOrder& block, BlockOrder& cluster, GpuFlags& gpu) : block_(block), cluster_(cluster), gpu_(gpu) {}

  void write(const engine::Context& context, const engine::Access& access) const;
  void read(const engine::Context& context, const engine::Access& access) const;

 private:
  /// Both take a scope's level, and the words of one flag.
  Clock released(size_t level, uintptr_t first, size_t words) const;
  void release(size_t level, uintptr_t first, size_t words, const Clock& clock) const;

  BlockOrder& block_;
  BlockOrder& cluster_;
  GpuFlags& gpu_;
};

}  // namespace wg::check
