// The program's own pools and arenas, as it describes them. The model is that of NVTX's memory extension.
//
// A *heap* is a range of memory that the program hands out in *regions*. In a closed heap, a sub-allocator's, the bytes
// outside the regions may not be touched. An open heap only has a layout, which names its parts. Heaps may lie inside
// each other's regions, and the innermost one decides. Heap 0 is open, and is all of memory.
//
// Permissions say whether a region may be read, written or updated atomically. The process has a set and so has each
// device. A thread may also bind a set of its own, which then goes with the work that it enqueues.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

#include "check/common/footprint.h"
#include "check/common/host_use.h"

namespace wg::check {

struct Permissions {
  using Rights = uint8_t;  // bit u allows Footprint::Use u
  static constexpr Rights kAll = 0b111;
  static constexpr int kEveryPeer = -1;

  std::map<uint64_t, Rights> regions;  // by id
  std::map<int, Rights> peers;         // for the memory of other devices
  Rights inherited = kAll;             // of a bound set: which rights the process's and the device's can give
};

/// Thread-safe. Calls that name something unknown throw InputError.
class Pools {
 public:
  struct Bytes {
    memory::Address first = 0, end = 0;

    bool holds(memory::Address at) const { return first <= at && at < end; }
  };

  struct Access {
    const memory::Allocation& allocation;
    Bytes bytes;
    Footprint::Use use;
    int device;
    const Permissions* bound;
  };

  struct Verdict {
    Bytes allowed;  // around the first byte, if there is no fault
    /// Its message is a phrase such as "just past the end of the region `x`", and its sites show that region's life.
    std::optional<report::Finding> fault;
  };

  /// Until something is described, nothing needs checking.
  bool in_use() const { return version_.load(std::memory_order_acquire) != 0; }
  uint64_t version() const { return version_.load(std::memory_order_acquire); }

  /// `allocation` is the id of the one that holds it all, or 0. Returns the heap's id.
  uint64_t add_heap(Bytes bytes, uint64_t allocation, bool closed, std::string name, const HostCall& call);
  /// These three return the bytes of a closed heap that are no longer handed out.
  std::vector<Bytes> clear_heap(uint64_t heap, bool remove, const HostCall& call);
  Bytes remove_region(uint64_t region, const HostCall& call);
  Bytes resize_region(uint64_t region, uint64_t size);

  /// The innermost heap around the address, which may be 0.
  uint64_t heap_at(memory::Address at) const;
  /// It replaces the regions that it overlaps. Returns its id.
  uint64_t add_region(uint64_t heap, Bytes bytes, const HostCall& call);
  /// The innermost that starts there.
  uint64_t region_at(memory::Address first) const;
  void name_region(uint64_t region, std::string name);

  /// The set of the process, of a device, or one that `add_permissions` has made.
  static constexpr uint64_t kOfProcess = 0;
  static constexpr uint64_t of_device(int ordinal) { return ordinal + 1; }
  uint64_t add_permissions(Permissions::Rights inherited);
  void remove_permissions(uint64_t set);
  void with_permissions(uint64_t set, FunctionRef<void(Permissions&)> use);

  /// Bytes that run on from one region into the next are a fault only if `in_one_region`.
  Verdict judge(const Access& access, bool in_one_region) const;
  /// The region of a closed heap that the pointer points into.
  std::optional<Bytes> own_region(const memory::Allocation& allocation, memory::Address pointer) const;
  /// As Verdict::fault, for a byte outside the region that starts at `first`.
  report::Finding describe_stray(memory::Address first, memory::Address at) const;

 private:
  static constexpr uint64_t kFirstId = 1 << 10;

  struct Region {
    uint64_t id = 0;
    Bytes bytes;
    std::string name;
    memory::Origin made, freed;
    bool live = true;
  };

  struct Heap {
    Bytes bytes{0, UINT64_MAX};
    uint64_t allocation = 0;
    bool closed = false;
    std::string name;
    memory::Origin made;
    std::map<memory::Address, Region> regions;  // the freed ones too, until their bytes are used again
  };

  Heap& heap_named(uint64_t id);
  std::pair<Heap&, Region&> region_named(uint64_t id);
  /// `allocation` is 0 for any.
  const std::pair<const uint64_t, Heap>& innermost(memory::Address at, uint64_t allocation) const;
  static const Region* region_before(const Heap& heap, memory::Address at);
  void forget_overlaps(Heap& heap, Bytes bytes);
  Permissions::Rights rights_in(const Region* region, const Access& access) const;
  Verdict judge_byte(const Access& access, memory::Address at) const;
  static report::Finding describe(const Region& region, memory::Address at);

  mutable std::shared_mutex mutex_;
  std::atomic<uint64_t> version_ = 0;
  uint64_t next_id_ = kFirstId;
  std::map<uint64_t, Heap> heaps_{{0, Heap()}};
  std::map<uint64_t, std::pair<uint64_t, memory::Address>> places_;  // of the live regions: the heap, and the start
  std::map<uint64_t, Permissions> permissions_;
};

}  // namespace wg::check
