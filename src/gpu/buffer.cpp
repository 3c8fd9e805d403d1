#include "gpu/buffer.h"

#include <algorithm>

#include "memory/storage.h"

namespace wg::gpu {

void add_canaries(std::vector<Canary>& canaries, const BufferPtr& buffer) {
  if (!buffer->holds_slot()) return;
  const Slot& slot = *buffer->slot;
  const Address base = buffer->story.base, end = base + buffer->story.size;
  const Address last = std::min(slot.start + slot.bytes, memory::round_up(end, kAlignment) + kAlignment);
  if (end != last) canaries.push_back({buffer, end, static_cast<uint32_t>(last - end)});
  if (base != slot.start) canaries.push_back({buffer, base - kAlignment, kAlignment});
}

void UsedAddresses::add(Address base, uint64_t size) {
  for (Address region = base >> kShift; region <= (base + size) >> kShift && region < regions_.size(); ++region)
    regions_.set(region);
}

void copy_story(memory::Allocation& story, const memory::Allocation& record) {
  story.base = record.base;
  story.size = record.size;
  story.id = record.id;
  story.kind = record.kind;
  story.device = record.device;
  story.live = record.live.load();
  story.name = record.name;
  story.made = record.made;
  story.freed = record.freed;
}

}  // namespace wg::gpu
