#include "gpu/slot.h"

#include <map>
#include <memory_resource>

#include "memory/storage.h"
#include "support/likeness.h"

namespace wg::gpu {
namespace {

struct SlotIndex {
  std::pmr::unsynchronized_pool_resource memory;  // keeps them close together, for the processor's caches
  std::pmr::map<Address, SlotPtr> by_start{&memory};
  std::array<Slot*, 4096> recent{};

  Slot*& recent_for(Address at) { return recent[(Likeness() << at).hash % recent.size()]; }
};

SlotIndex& slot_index() {
  static auto* const index = new SlotIndex;
  return *index;
}

}  // namespace

void Horizon::add_later(const check::Command& command) {
  if (is_before(command.clock)) {
    others_.reset();
  } else {
    if (!others_) others_ = std::make_unique<check::StreamClock>();
    others_->add(latest_);
  }
  latest_ = command.stamp;
}

void Horizon::add(const check::StreamClock& clock) {
  if (!others_) others_ = std::make_unique<check::StreamClock>();
  others_->join(clock);
}

Address Slot::base_for(uint64_t size) const {
  return guarded() ? start + bytes - memory::round_up(size, kAlignment) : start + kAlignment;
}

Slot* new_slot(Slot::Kind kind, Address start, uint64_t bytes) {
  SlotIndex& index = slot_index();
  auto first = index.by_start.lower_bound(start);
  if (first != index.by_start.begin() && std::prev(first)->first + std::prev(first)->second->bytes > start) --first;
  if (const auto last = index.by_start.lower_bound(start + bytes); first != last) {
    index.by_start.erase(first, last);
    index.recent = {};
  }
  const std::pmr::polymorphic_allocator<> allocator(&index.memory);
  return (index.by_start[start] = std::allocate_shared<Slot>(allocator, kind, start, bytes)).get();
}

Slot* slot_at(Address at) {
  SlotIndex& index = slot_index();
  Slot*& recent = index.recent_for(at);
  if (recent != nullptr && at - recent->start < recent->bytes) return recent;
  const auto after = index.by_start.upper_bound(at);
  Slot* slot = after != index.by_start.begin() ? std::prev(after)->second.get() : nullptr;
  return slot != nullptr && at - slot->start <= slot->bytes ? recent = slot : nullptr;
}

void expect_look_ups(Slot& slot) { slot_index().recent_for(slot.tenant.base) = &slot; }

void for_each_slot(FunctionRef<void(Slot&)> visit) {
  for (const auto& [start, slot] : slot_index().by_start) visit(*slot);
}

}  // namespace wg::gpu
