#include "check/stream/footprint_recorder.h"

#include <algorithm>

namespace wg::check {

FootprintRecorder::Entry*& FootprintRecorder::slot_for(Key key) {
  for (size_t at = key.hash();; ++at) {
    Entry*& slot = index_[at & (index_.size() - 1)];
    if (slot == nullptr || slot->key == key) return slot;
  }
}

FootprintRecorder::Entry& FootprintRecorder::entry_for(Key key, const Footprint::Touch& what, uint16_t offset) {
  if (2 * entries_.size() >= index_.size()) {
    index_.assign(std::max<size_t>(4 * index_.size(), 16), nullptr);
    for (Entry& entry : entries_) slot_for(entry.key) = &entry;
  }
  Entry*& slot = slot_for(key);
  if (slot == nullptr) {
    slot = &entries_.emplace_back(Entry{key, what});
    slot->touch.page = key.page;
    slot->touch.begin = slot->touch.end = offset;
  }
  return *slot;
}

void FootprintRecorder::add_apart(Entry& entry, uint16_t begin, uint16_t end) {
  if (entry.bits == nullptr) {
    if (!bits_) bits_ = std::make_shared<std::deque<Footprint::PageBits>>();
    entry.touch.bits = entry.bits = &bits_->emplace_back();
    Footprint::set(*entry.bits, entry.touch.begin, entry.touch.end);
  }
  Footprint::set(*entry.bits, begin, end);
}

void FootprintRecorder::record(const Footprint::Touch& what, memory::Address start, const Span* first,
                               const Span* last) {
  const uint64_t flags = static_cast<uint64_t>(what.use) | uint64_t{what.strong} << 2 | uint64_t{what.system} << 3 |
                         uint64_t{what.freed} << 4 | uint64_t{what.phase.unheard} << 5 |
                         uint64_t{what.phase.unwaited} << 6 | uint64_t{what.phase.triggered} << 7 |
                         static_cast<uint64_t>(what.phase.release) << 8;
  // Registered host ranges can share a page, so the allocation is part of the key.
  const uint64_t identity = what.allocation_id << 42 | flags << 32 | what.site;
  for (const Span* span = first; span != last; ++span) {
    const memory::Address end = start + span->offset + span->bytes;
    for (memory::Address at = start + span->offset; at < end;) {
      const memory::Address page = at / Footprint::kPageBytes * Footprint::kPageBytes;
      const memory::Address stop = std::min(end, page + Footprint::kPageBytes);
      const Key key{page, identity};
      const auto from = static_cast<uint16_t>(at - page), to = static_cast<uint16_t>(stop - page);
      Entry*& entry = recent_[key.hash() % recent_.size()];
      if (entry == nullptr || entry->key != key) [[unlikely]]
        entry = &entry_for(key, what, from);
      if (Footprint::Touch& touch = entry->touch; entry->bits == nullptr && from <= touch.end && to >= touch.begin) {
        touch.begin = std::min(touch.begin, from);
        touch.end = std::max(touch.end, to);
      } else {
        add_apart(*entry, from, to);
      }
      at = stop;
    }
  }
}

std::shared_ptr<const void> FootprintRecorder::hand_over(Footprint& footprint) {
  for (const Entry& entry : entries_) footprint.touches.push_back(entry.touch);
  if (bits_) footprint.bit_pages += bits_->size();
  return bits_;
}

}  // namespace wg::check
