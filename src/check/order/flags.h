// Release and acquire through memory.
//
// A read acquires what was released by the store that it reads from, and by the atomics since that store (PTX ISA,
// "Observation Order"). So a store ends what earlier writers had released at its word.
//
// A release is entered before its data moves and an acquire looked up afterwards, with no lock around the two. A reader
// may therefore find the entry of a store that it did not see. It tells by the value: if that is not the one which the
// entry expects, it acquires all that was ever released there. That can only add order, and so never a false alarm.
//
// One order is granted beyond the memory model. Thrust compacts in place with relaxed flags alone: a block reads its
// tile, passes a barrier and stores its flag, and a later block loads the flag, passes a barrier and overwrites the
// tile. A barrier waits for earlier reads to return, so such a chain orders reads before writes, and nothing else.
#pragma once

#include <atomic>

#include "check/order/block_order.h"
#include "engine/simt/events.h"
#include "support/function_ref.h"
#include "support/spin_lock.h"

namespace wg::check {

/// What has been released to the whole GPU at each flag. All workers of a launch share it.
class GpuFlags {
 public:
  /// Calls `use` with the flag locked. It makes a missing flag if `create` is set, and otherwise does nothing.
  void visit(uintptr_t word, bool create, FunctionRef<void(Flag&)> use);
  bool has_releases() const { return has_releases_.load(std::memory_order_acquire); }

  std::atomic<bool> has_finished_reads = false;  // at some flag

 private:
  struct alignas(64) Shard {
    SpinLock lock;
    std::unordered_map<uintptr_t, Flag> flags;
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
  bool is_empty(size_t widest) const;
  void visit(size_t level, uintptr_t word, bool create, FunctionRef<void(Flag&)> use) const;
  /// Both are for the words that the lane touches.
  void release(const engine::Context& context, const engine::Access& access, unsigned lane, size_t level,
               const Clock& clock) const;
  Clock acquire(const engine::Context& context, const engine::Access& access, unsigned lane, size_t level) const;

  BlockOrder& block_;
  BlockOrder& cluster_;
  GpuFlags& gpu_;
};

}  // namespace wg::check
