// The memory that allocations are placed in, made with the virtual memory API.
//
// A guarded slot is whole granules (2 MiB) between two long unmapped ranges, and its allocation lies at its end. Making
// one takes a tenth of a millisecond, so freed slots are kept. They rest for some hundreds of frees before they are
// used again, and until then a pointer into one is known to be stale. Small allocations beyond a budget get cells,
// which share a granule and have only canaries between them.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "check/stream/stream_clock.h"
#include "gpu/driver.h"
#include "memory/allocation.h"

namespace wg::gpu {

using memory::Address;

/// What cudaMalloc promises.
constexpr uint64_t kAlignment = 256;
constexpr uint64_t kGuardBytes = 128 << 20;

struct Arena;

struct Slot {
  Address start = 0;
  uint64_t bytes = 0;
  bool guarded = true, mapped = true;
  uint64_t tenant = 0;     // counts the allocations that it has held
  uint64_t armed_for = 0;  // the size that its canaries are laid out for
  uint64_t freed_at = 0;
  check::StreamClock busy;  // all work that may touch it
  std::shared_ptr<Arena> arena;

  Address base_for(uint64_t size) const;
};

using SlotPtr = std::shared_ptr<Slot>;

/// Those of one device. A context of that device must be current.
class SlotPool {
 public:
  SlotPool(CUdevice device, uint64_t memory_bytes, std::optional<uint64_t> guard_budget);

  /// For work that comes after `after`, when all of `done` has run. Null if the device is out of memory.
  SlotPtr take(uint64_t size, const check::StreamClock& after, const check::StreamClock& done);
  void give_back(const SlotPtr& slot, uint64_t size);

  /// Unmaps a slot that has just been taken. It is never given back, and its addresses last as long as it does.
  void hollow_out(const SlotPtr& slot);
  /// Unmaps a free slot, which nothing is using.
  void withdraw(const SlotPtr& slot);
  /// Unmaps the oldest free slots whose work is all in `done`, until at most `keep` bytes are left in them.
  void trim(uint64_t keep, const check::StreamClock& done);
  uint64_t idle_bytes() const { return idle_bytes_; }

  /// Lets another device use all slots, now and later.
  void share_with(CUdevice peer);

 private:
  using Class = std::pair<bool, uint64_t>;  // whether guarded, and the bytes

  bool is_small(uint64_t size) const { return size + 2 * kAlignment <= granule_ / 2; }
  Class class_for(uint64_t size) const;
  SlotPtr reuse(Class wanted, uint64_t size, const check::StreamClock& after, uint64_t least_rest);
  SlotPtr make(Class wanted);
  SlotPtr map_slot(uint64_t bytes);
  void unmap(const SlotPtr& slot);
  void allow(const Slot& slot, CUdevice device) const;

  CUmemAllocationProp properties_{};
  size_t granule_ = 0;
  const uint64_t idle_budget_, guard_budget_;
  std::map<Class, std::deque<SlotPtr>> idle_;  // oldest first
  std::set<SlotPtr> mapped_;
  std::deque<std::shared_ptr<Arena>> arenas_;  // the latest, whose addresses stay out of use for a while
  SlotPtr shared_;                             // the granule that cells are being cut from
  uint64_t shared_used_ = 0;
  std::set<CUdevice> peers_;
  uint64_t frees_ = 0, live_bytes_ = 0, peak_bytes_ = 0, idle_bytes_ = 0, small_guarded_ = 0;
};

}  // namespace wg::gpu
