// The memory that allocations are placed in, made with the virtual memory API.
//
// A guarded slot is whole granules (2 MiB) between two long unmapped ranges, and its allocation lies at its end. Making
// one takes a tenth of a millisecond, so freed slots are kept. They rest for some hundreds of frees before they are
// used again, as far as there is room, and until then a pointer into one is known to be stale. A granule has only one
// end, so few small allocations can have guards. The others get cells, which share a granule and have only canaries
// between them.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "check/stream/stream_clock.h"
#include "gpu/driver.h"
#include "gpu/slot.h"
#include "support/likeness.h"

namespace wg::gpu {

/// Those of one device. A context of that device must be current.
class SlotPool {
 public:
  struct Wish {
    uint64_t size;
    binary::HostStack made;
    const check::StreamClock& after;  // what its work will come after
    const check::StreamClock& done;   // what has run
    bool is_novel;                    // it has the first claim to guards
    uint64_t open_batch;              // the caller sends this one before it moves the slot's canaries
    bool needs_no_driver = false;     // only a free slot will do, whose canaries are in place
  };

  SlotPool(CUdevice device, std::optional<uint64_t> guard_budget);

  /// Null if the device is out of memory. The slot still has its last tenant.
  Slot* take(const Wish& wish);
  void give_back(Slot& slot);

  /// Unmaps a slot that has just been taken. It is never given back, and its addresses last as long as it does.
  void hollow_out(Slot& slot);
  /// Unmaps a free slot, which nothing is using.
  void withdraw(Slot& slot);
  /// Unmaps the oldest free slots whose work is all in `done`, until at most `keep` bytes are left in them. With
  /// 0, the small ones and the granules of free cells go too.
  void trim(uint64_t keep, const check::StreamClock& done);
  uint64_t idle_bytes() const;
  uint64_t granule() const { return granule_; }

  /// Lets another device use all slots, now and later.
  void share_with(CUdevice peer);

 private:
  using Class = std::pair<Slot::Kind, uint64_t>;  // with the bytes
  using Queue = std::deque<Slot*>;                // oldest first

  struct Mapping {
    Address start;
    std::shared_ptr<Arena> arena;
    std::vector<Slot*> cells;
  };

  Queue& queue_for(Slot::Kind kind, uint64_t bytes, uint64_t size);
  uint64_t most_small_slots() const;
  bool gets_small_slot(const Wish& wish);
  Slot* take_small(const Wish& wish);
  Slot* take_cell(const Wish& wish);
  Slot* take_large(const Wish& wish);
  Slot* reuse(Queue& free, const Wish& wish, uint64_t least_rest);
  Slot* reuse_large(uint64_t least_bytes, uint64_t most_bytes, const Wish& wish, uint64_t least_rest);
  std::optional<Mapping> map_memory(uint64_t bytes);
  Slot* map_slot(Slot::Kind kind, uint64_t bytes);
  void trim_cells(const check::StreamClock& done);
  void unmap(Slot& slot);

  CUmemAllocationProp properties_{};
  size_t granule_ = 0;
  const std::optional<uint64_t> guard_budget_;
  std::map<Class, Queue> idle_;
  ByLikeness<Queue*> queues_;  // the same, for quick look-ups
  std::set<const Slot*> mapped_;
  std::deque<std::shared_ptr<Arena>> arenas_;  // the latest, whose addresses stay out of use for a while
  std::vector<Mapping> shared_;                // the granules of cells, which are being cut from the last
  uint64_t shared_used_ = 0;
  ByLikeness<int> small_slots_of_lines_;  // the live ones
  std::set<CUdevice> peers_;
  std::multiset<uint64_t> unmapped_sizes_;  // of the large slots that have been withdrawn, and not missed yet
  uint64_t missed_bytes_ = 0;               // of those that have
  uint64_t frees_ = 0, live_bytes_ = 0, peak_bytes_ = 0, idle_bytes_ = 0;
  uint64_t earlier_peak_bytes_ = 0;  // before the latest slot was taken
  uint64_t large_bytes_ = 0, small_slots_ = 0, live_small_slots_ = 0;
};

/// Lets `device` read and write mapped memory.
void allow_access(Address start, uint64_t bytes, CUdevice device);

}  // namespace wg::gpu
