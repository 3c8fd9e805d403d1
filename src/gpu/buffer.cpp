#include "gpu/buffer.h"

#include <algorithm>

#include "memory/storage.h"

namespace wg::gpu {

constinit UsedAddresses UsedAddresses::by_slots, UsedAddresses::by_driver;

void add_canaries(std::vector<Canary>& canaries, const Slot& slot) {
  const Address base = slot.tenant.base, end = base + slot.tenant.size;
  const Address last = std::min(slot.start + slot.bytes, memory::round_up(end, kAlignment) + kAlignment);
  if (end != last) canaries.push_back({slot.tenant, end, static_cast<uint32_t>(last - end)});
  if (base != slot.start) canaries.push_back({slot.tenant, base - kAlignment, kAlignment});
}

BufferPtr buffer_for(const Tenant& tenant) {
  auto buffer = std::make_shared<Buffer>();
  buffer->story.base = tenant.base;
  buffer->story.size = tenant.size;
  buffer->story.made = {.call = tenant.call, .host = tenant.made};
  return buffer;
}

void UsedAddresses::add(Address base, uint64_t size) {
  ++additions_;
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
