// The private pools of a framework's allocator, in which graphs keep their tensors.
//
// When the host frees such a tensor, the allocator gives its block to later ones, while every replay of the graph still
// uses it. So many tensors, its tenants, share a block, and that is sound as long as each is written before it is read.
// Here each tenant is an allocation with an address of its own, and a free leaves it alive. What ends its contents is
// a write by another tenant: those bytes become undefined, and a use of them is reported as a use after free.
#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "device/model/listener.h"
#include "memory/allocation.h"

namespace wg::device {

/// Every method needs the device lock.
class PrivatePools final : public Listener {
 public:
  /// `block` is where the allocator believes the tenant to be.
  void add(memory::Allocation& allocation, Address block);
  void keep(const memory::Allocation& allocation);
  /// The host has freed it. Returns whether it must live on, because a graph may know of it.
  bool outlives_free(const memory::Allocation& allocation);
  /// Stops following what it shares with others.
  void set_apart(const memory::Allocation& allocation);
  /// Those whose blocks start in the range.
  std::vector<memory::Allocation*> tenants_in(Address first, uint64_t bytes) const;

  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool stalled) override;
  void touched(const check::CommandPtr& command, const Touched& what) override;
  void freed(const check::CommandPtr& command, const memory::Allocation& allocation) override;

 private:
  struct Tenant {
    memory::Allocation* allocation;
    std::multimap<Address, uint64_t>::iterator place;
    uint64_t captures_before;
    bool kept, apart = false;

    Address block() const { return place->first; }
  };

  /// Bytes of a segment, and who wrote them last.
  struct Run {
    Address end;
    uint64_t tenant;
    check::CommandPtr command;
  };

  Tenant* find(uint64_t allocation_id);
  void write(const Tenant& tenant, const check::CommandPtr& command, Address at, uint64_t bytes);
  void split_at(Address at);
  void evict(Address first, const Run& run, const Tenant& by, const check::Command& command);

  std::unordered_map<uint64_t, Tenant> tenants_;  // by the allocation's id
  std::multimap<Address, uint64_t> by_block_;
  std::map<Address, Run> runs_;
};

PrivatePools& private_pools();

}  // namespace wg::device
