// The global memory of all devices of one process.
//
// Allocations lie far apart, so that a wild index cannot reach a live neighbour, and freed ones stay on record, so that
// a stale pointer is recognised. Every address it allocates is canonical, 256-byte aligned, and below 2^47.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "memory/allocation.h"

namespace wg::memory {

class AddressSpace {
 public:
  AddressSpace();
  ~AddressSpace();

  /// Zero-filled, and paid for only as it is touched. `device` may use it, and so may all others if it is host-visible.
  /// Throws std::bad_alloc. Not for Kind::kRegistered.
  Allocation& allocate(Kind kind, uint64_t size, int device, Origin origin);

  /// A Kind::kDevice allocation with an address of its own, over the bytes that `whole` has at `at`.
  Allocation& alias(const Allocation& whole, Address at, uint64_t size, Origin origin);
  /// The live allocation that `alias` was given for this one. Otherwise the allocation itself.
  Allocation& whole_of(Allocation& allocation) const;
  /// A Kind::kDevice allocation with an address of its own, over bytes that exist already.
  Allocation& attach(std::shared_ptr<uint8_t> storage, uint64_t size, int device, Origin origin);
  /// Gives it other storage, which holds the same bytes. Nothing may be writing to it. The old storage lasts as long.
  void move_storage(Allocation& allocation, std::shared_ptr<uint8_t> storage);

  /// Makes the program's own bytes a Kind::kRegistered allocation. Null if they overlap a live one.
  Allocation* adopt(void* start, uint64_t size, int device, Origin origin);

  /// Where memory lies whose address was chosen elsewhere: by a real driver, or in a capture.
  struct Placement {
    Kind kind = Kind::kDevice;
    Address base = 0;
    uint64_t size = 0;
    uint64_t margin = 0;  // an address this near has strayed from it
    int device = 0;
  };
  /// Every device may use it. Whatever was in its way is forgotten. `storage` is null if the bytes are on a GPU.
  Allocation& place(const Placement& placement, std::shared_ptr<uint8_t> storage, Origin origin);
  /// Releases what `place` made, and keeps no record of it: its addresses may be anybody's next.
  void forget(Allocation& allocation);

  /// Addresses for `map`, with nothing behind them. `alignment` is a power of two, and `wanted` is granted if it is
  /// free. Throws std::bad_alloc.
  Address reserve(uint64_t size, uint64_t alignment, Address wanted = 0);
  /// False unless exactly this range is reserved and nothing is mapped in it.
  bool unreserve(Address start, uint64_t size);
  /// A Kind::kDevice allocation over `storage`, which other mappings may share. No device may use it until `readers`
  /// and `writers` say so. Null unless the range is reserved and unmapped. `release` unmaps it.
  Allocation* map(Address start, uint64_t size, std::shared_ptr<uint8_t> storage, int device, Origin origin);

  /// Whether `at` is among the addresses set aside for allocations and reservations, where no host object lies.
  static bool is_device_address(Address at);

  /// Marks it freed, unless it is so already. Its storage and attachments go once no Hold that was taken earlier is
  /// left; the program's view goes at once.
  void release(Allocation& allocation, Origin origin);

  /// The live or quarantined allocation that `at` belongs to or has strayed from, or null. The caller checks `live` and
  /// `contains`. Takes no lock for memory that came from `allocate`.
  Allocation* find(Address at) const;

  /// Oldest first. `visit` may allocate and release.
  void for_each_live(const std::function<void(Allocation&)>& visit) const;

  /// While one exists, every Allocation that `find` has returned, and its storage, stays in place.
  class Hold {
   public:
    explicit Hold(AddressSpace& space);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    AddressSpace& space_;
    uint64_t ticket_;
  };

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wg::memory
