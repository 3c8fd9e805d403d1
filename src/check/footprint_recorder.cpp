#include "check/footprint_recorder.h"

#include <algorithm>

namespace wg::check {
namespace {

void set_bits(Footprint::PageBits& bits, uint64_t first, uint64_t end) {
  const uint64_t head = ~uint64_t{0} << (first % 64), tail = ~uint64_t{0} >> (63 - (end - 1) % 64);
  const uint64_t last_word = (end - 1) / 64;
  if (first / 64 == last_word) {
    bits[last_word] |= head & tail;
    return;
  }
  bits[first / 64] |= head;
  for (uint64_t word = first / 64 + 1; word < last_word; ++word) bits[word] = ~uint64_t{0};
  bits[last_word] |= tail;
}

}  // namespace

FootprintRecorder::Entry& FootprintRecorder::entry_for(Key key, const Footprint::Touch& what) {
  Entry*& indexed = index_[key];
  if (indexed == nullptr) {
    indexed = &entries_.emplace_back(Entry{key, what, {}});
    indexed->touch.page = key.page;
  }
  return *indexed;
}

void FootprintRecorder::record(const Footprint::Touch& what, memory::Address start, const Span* first,
                               const Span* last) {
  const uint64_t flags = static_cast<uint64_t>(what.use) | uint64_t{what.strong} << 2 | uint64_t{what.system} << 3 |
                         uint64_t{what.freed} << 4 | uint64_t{what.early} << 5;
  // Registered host ranges can share a page, so the allocation is part of the key.
  const uint64_t identity = what.allocation_id << 38 | flags << 32 | what.site;
  for (const Span* span = first; span != last; ++span) {
    const memory::Address end = start + span->offset + span->bytes;
    for (memory::Address at = start + span->offset; at < end;) {
      const memory::Address page = at / Footprint::kPageBytes * Footprint::kPageBytes;
      const memory::Address stop = std::min(end, page + Footprint::kPageBytes);
      const Key key{page, identity};
      Entry*& entry = recent_[Key()(key) % recent_.size()];
      if (entry == nullptr || entry->key != key) [[unlikely]]
        entry = &entry_for(key, what);
      set_bits(entry->bits, at - page, stop - page);
      at = stop;
    }
  }
}

std::shared_ptr<const void> FootprintRecorder::hand_over(Footprint& footprint) {
  auto partial = std::make_shared<std::deque<Footprint::PageBits>>();
  for (Entry& entry : entries_) {
    const bool whole = std::ranges::all_of(entry.bits, [](uint64_t word) { return word == ~uint64_t{0}; });
    entry.touch.bits = whole ? nullptr : &partial->emplace_back(entry.bits);
    footprint.touches.push_back(entry.touch);
  }
  return partial;
}

}  // namespace wg::check
