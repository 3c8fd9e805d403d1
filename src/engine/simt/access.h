// The one way from an operation to memory. It keeps every access inside what the kernel may touch, and shows it to the
// observers.
#pragma once

#include <cstdint>

#include "engine/simt/addresses.h"
#include "engine/simt/events.h"
#include "engine/simt/worker.h"
#include "support/function_ref.h"

namespace wg::engine {

/// Fills in what an access knows before its addresses.
[[gnu::always_inline]] inline void begin_access(Access& access, const Instr* instr, MemoryOp op, uint32_t bytes) {
  access.instr = instr;
  access.op = op;
  access.bytes = bytes;
  access.used = UINT32_MAX;
  access.escapes = false;
  access.issuers = 0;
  access.loaded = {};
  access.stored = {};
}

/// A needless store of one byte would stall the next load of the whole.
[[gnu::always_inline]] inline void set_space(Access& access, ptx::Space space) {
  if (access.op.space != space) [[unlikely]]
    access.op.space = space;
}

/// The rank of the block that a shared address names for this access.
inline uint32_t rank_named(const Context& context, const Access& access, uint32_t address) {
  const uint32_t rank = shared_address::rank(address);
  if (rank == context.block->address_rank) [[likely]]
    return context.block->rank;
  // An instruction for the block's own memory also takes an address that has lost its rank, as in a descriptor.
  const bool may_be_remote = context.frame->function->detail(access.instr).effects.has(effect::kClusterAddress);
  return rank != 0 || may_be_remote ? rank : context.block->rank;
}

[[gnu::always_inline]] inline Region& recent_variable(const Context& context, const Instr* instr) {
  auto& recent = context.worker->recent_variables;
  return recent[reinterpret_cast<uintptr_t>(instr) / sizeof(Instr) % recent.size()];
}

[[gnu::always_inline]] inline bool locate_shared(const Context& context, uint32_t address, Access& access,
                                                 Region& region) {
  const uint32_t tag = shared_address::tag(address);
  const SharedVariable* variable = tag == 0 ? variable_at(context.worker->grid.shared, shared_address::offset(address))
                                            : context.worker->shared_variable(tag);
  Block* owner = context.block;
  if (const uint32_t rank = rank_named(context, access, address); rank != owner->rank) [[unlikely]] {
    if (rank >= owner->cluster->blocks.size()) return false;
    owner = &owner->cluster->blocks[rank];
    if (owner->live_warps == 0) return false;
  }
  if (variable == nullptr) return false;
  region = {address - shared_address::offset(address) + variable->offset, variable->size, variable->offset};
  if (shared_address::rank(address) == context.block->address_rank) {
    const uint32_t low = shared_address::with_rank(static_cast<uint32_t>(region.low), 0);
    recent_variable(context, access.instr) = {low, region.size, region.start};
  }
  set_space(access, ptx::Space::kShared);
  access.owner = owner;
  access.storage = owner->shared_base();
  return true;
}

/// The live allocation around `address`, if the running kernel may use it in this way.
[[gnu::noinline]] memory::Allocation* usable_allocation(const Context& context, uint64_t address, Use use);

[[gnu::always_inline]] inline memory::Allocation*& recent_allocation(const Context& context, const Instr* instr,
                                                                     Use use) {
  auto& recent = context.worker->recent_allocations;
  return recent[(reinterpret_cast<uintptr_t>(instr) / sizeof(Instr) * 2 + (use == Use::kRead ? 0 : 1)) % recent.size()];
}

[[gnu::always_inline]] inline bool is_live_at(const memory::Allocation* allocation, uint64_t address) {
  return allocation != nullptr && address - allocation->base < allocation->size &&
         allocation->live.load(std::memory_order_relaxed);
}

/// Offsets have 32 bits, so a huge allocation is seen through windows. `origin` becomes Access::origin.
[[gnu::always_inline]] inline Region window_of(const memory::Allocation& allocation, uint64_t address,
                                               uint64_t& origin) {
  constexpr uint64_t kWindow = uint64_t{1} << 30;
  origin = (address - allocation.base) / kWindow * kWindow;
  return {allocation.base + origin, static_cast<uint32_t>(std::min(allocation.size - origin, 2 * kWindow)), 0};
}

[[gnu::always_inline]] inline bool locate_global(const Context& context, uint64_t address, Access& access,
                                                 Region& region) {
  memory::Allocation*& allocation = recent_allocation(context, access.instr, access.op.use);
  if (!is_live_at(allocation, address)) [[unlikely]] {
    allocation = usable_allocation(context, address, access.op.use);
    if (allocation == nullptr) return false;
  }
  region = window_of(*allocation, address, access.origin);
  set_space(access, ptx::Space::kGlobal);
  access.allocation = allocation;
  access.storage = allocation->storage + access.origin;
  return true;
}

/// Finds the object that a generic address points into, in any space that `access.op.space` allows.
[[gnu::noinline]] bool locate(const Context& context, uint64_t address, Access& access, Region& region);

/// Those who must be shown a plain access to the running block's shared memory.
[[gnu::always_inline]] inline ObserverSet audience_of_shared(const Context& context) {
  return context.watchers & context.observers->listeners(access_to(ptx::Space::kShared)) &
         (context.warp->traced_by | ~context.block->heedless);
}

[[gnu::always_inline]] inline ObserverSet audience_of_global(const Context& context,
                                                             const memory::Allocation& allocation) {
  const ObserverSet all = context.watchers & context.observers->listeners(access_to(ptx::Space::kGlobal));
  if (allocation.shadowed.load(std::memory_order_relaxed) != 0) return all;
  return all & (context.warp->traced_by | ~context.observers->listeners(Event::kOnlyShadowed));
}

/// Shows the access to the observers. Call it before the data moves. A hot path tests `context.watchers` first.
[[gnu::noinline]] void announce(Context& context, const Access& access);

/// Carries out an access at any generic addresses. `move` is called for each group of lanes that is valid in one
/// object, with `access` filled in. The other lanes are reported, and their loaded registers zeroed. Returns the valid
/// lanes.
[[gnu::noinline]] LaneMask access_memory(Context& context, Access& access, const uint64_t* addresses, LaneMask lanes,
                                         uint32_t alignment, FunctionRef<void(const Access&)> move);

/// The same for one lane. Returns whether it was valid.
bool access_memory(Context& context, Access& access, uint64_t address, unsigned lane, uint32_t alignment,
                   FunctionRef<void(const Access&)> move);

/// Reports a piece of a bulk read as Fault::Kind::kOverhang.
void report_overhang(Context& context, const Access& access, uint64_t address);

/// Copies bytes out of any space for one lane; zeroes if they are not valid. They are about to leave the GPU.
bool read_escaping(Context& context, const Instr* instr, unsigned lane, uint64_t address, std::span<uint8_t> bytes);

}  // namespace wg::engine
