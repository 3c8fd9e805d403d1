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
    recent_.assign(index_.size(), nullptr);
    for (Entry& entry : entries_) slot_for(entry.key) = &entry;
  }
  Entry*& slot = slot_for(key);
  if (slot == nullptr) {
    slot = &entries_.emplace_back(Entry{key, nullptr, what});
    slot->touch.page = key.page;
    slot->touch.begin = slot->touch.end = offset;
  }
  return *slot;
}

[[gnu::noinline]] void FootprintRecorder::give_bits(Entry& entry) {
  if (!bits_) bits_ = std::make_shared<std::deque<Footprint::PageBits>>();
  entry.touch.bits = entry.bits = &bits_->emplace_back();
  if (entry.touch.begin != entry.touch.end) Footprint::set(*entry.bits, entry.touch.begin, entry.touch.end);
}

/// With `salt` as the hash of the key's page 0, the pages of one array take neighbouring places, and never each
/// other's.
[[gnu::always_inline]] inline FootprintRecorder::Entry& FootprintRecorder::recent_entry(Key key, uint64_t salt,
                                                                                        const Footprint::Touch& what,
                                                                                        uint16_t offset) {
  const auto slot = [&]() -> Entry*& {
    return recent_[(salt + key.page / Footprint::kPageBytes) & (recent_.size() - 1)];
  };
  Entry* entry = slot();
  if (entry == nullptr || entry->key != key) [[unlikely]] {
    entry = &entry_for(key, what, offset);
    slot() = entry;
  }
  return *entry;
}

/// Each lane's bytes lie within one word of bits.
[[gnu::noinline]] void FootprintRecorder::record_lanes(const Footprint::Touch& what, uint64_t identity,
                                                       memory::Address start, const Spans& spans) {
  const uint64_t salt = Key{0, identity}.hash(), ones = ~uint64_t{0} >> (64 - spans.lane_bytes());
  const Spans::Offsets& offsets = spans.offsets();
  // Among random places, the test for the same page would mostly be predicted wrongly.
  const bool is_near = offsets[engine::last_lane(spans.lanes())] - offsets[engine::first_lane(spans.lanes())] <
                       Footprint::kPageBytes / 2;
  memory::Address page = 1;
  uint64_t* words = nullptr;
  for (const unsigned lane : engine::lanes_of(spans.lanes())) {
    const memory::Address at = start + offsets[lane];
    const auto inside = static_cast<uint16_t>(at % Footprint::kPageBytes);
    if (!is_near || at - inside != page) {
      page = at - inside;
      Entry& entry = recent_entry({page, identity}, salt, what, inside);
      if (entry.bits == nullptr) [[unlikely]]
        give_bits(entry);
      words = entry.bits->data();
    }
    words[inside / 64] |= ones << at % 64;
  }
}

void FootprintRecorder::record(const Footprint::Touch& what, memory::Address start, const Spans& spans) {
  const uint64_t identity = identity_of(what);
  if (spans.is_scattered() && start % spans.lane_bytes() == 0) return record_lanes(what, identity, start, spans);
  const uint64_t salt = Key{0, identity}.hash();
  for (const Span span : spans) {
    const memory::Address end = start + span.offset + span.bytes;
    for (memory::Address at = start + span.offset; at < end;) {
      const memory::Address page = at / Footprint::kPageBytes * Footprint::kPageBytes;
      const memory::Address stop = std::min(end, page + Footprint::kPageBytes);
      const auto from = static_cast<uint16_t>(at - page), to = static_cast<uint16_t>(stop - page);
      Entry& entry = recent_entry({page, identity}, salt, what, from);
      if (Footprint::Touch& touch = entry.touch; entry.bits == nullptr && from <= touch.end && to >= touch.begin) {
        touch.begin = std::min(touch.begin, from);
        touch.end = std::max(touch.end, to);
      } else {
        if (entry.bits == nullptr) give_bits(entry);
        Footprint::set(*entry.bits, from, to);
      }
      at = stop;
    }
  }
}

DenseBits* FootprintRecorder::dense_bits_for(const Footprint::Touch& what, DenseBits::Extent allocation,
                                             engine::LaneMask lanes) {
  constexpr uint64_t kLanesForPage = 16, kLeastLanes = 1024;
  Scattered& scattered = scattered_[{what.allocation_id, identity_of(what)}];
  scattered.lanes += engine::lane_count(lanes);
  if (!scattered.bits && scattered.lanes > kLeastLanes + kLanesForPage * allocation.pages())
    scattered.bits = std::make_unique<DenseBits>(allocation, what);
  return scattered.bits.get();
}

void FootprintRecorder::hand_over(Footprint& footprint, std::vector<std::shared_ptr<const void>>& owners) {
  for (const Entry& entry : entries_) footprint.touches.push_back(entry.touch);
  if (bits_) {
    footprint.bit_pages += bits_->size();
    owners.push_back(bits_);
  }
  for (const auto& [identity, scattered] : scattered_) {
    if (scattered.bits) owners.push_back(scattered.bits->hand_over(footprint));
  }
}

}  // namespace wg::check
