#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "check/common/footprint.h"
#include "check/common/spans.h"
#include "check/stream/dense_bits.h"
#include "engine/simt/events.h"

namespace wg::check {

/// Gathers one worker's part of a launch's footprint.
class FootprintRecorder {
 public:
  /// `spans` count from `start`, an address in the allocation. Only the flags of `what` matter.
  void record(const Footprint::Touch& what, memory::Address start, const Spans& spans);
  void record(const Footprint::Touch& what, memory::Address start, uint32_t bytes) {
    static constexpr Spans::Offsets kAtStart{};
    record(what, start, Spans(kAtStart, 1, bytes, true));
  }
  /// Where scattered lanes may be recorded. Null until so many have come that the bits cost less than those did.
  DenseBits* dense_bits_for(const Footprint::Touch& what, DenseBits::Extent allocation, engine::LaneMask lanes);
  /// Adds the touches to `footprint`, and ends the recording. They point into `owners`.
  void hand_over(Footprint& footprint, std::vector<std::shared_ptr<const void>>& owners);

 private:
  struct Key {
    memory::Address page;
    uint64_t what;  // the site and the flags

    bool operator==(const Key&) const = default;
    size_t hash() const { return (page / Footprint::kPageBytes + what * 0x9e3779b1) * 0x9e3779b97f4a7c15 >> 32; }
  };

  /// An instruction mostly works its way along a page. So an entry gets bits only when it leaves a hole.
  struct Entry {
    Key key;
    Footprint::PageBits* bits = nullptr;
    Footprint::Touch touch;
  };

  [[gnu::always_inline]] static uint64_t identity_of(const Footprint::Touch& what) {
    const uint64_t flags = static_cast<uint64_t>(what.use) | uint64_t{what.strong} << 2 | uint64_t{what.system} << 3 |
                           uint64_t{what.freed} << 4 | uint64_t{what.phase.unheard} << 5 |
                           uint64_t{what.phase.unwaited} << 6 | uint64_t{what.phase.triggered} << 7 |
                           static_cast<uint64_t>(what.phase.release) << 8;
    // Registered host ranges can share a page, so the allocation is part of the key.
    return what.allocation_id << 42 | flags << 32 | what.site;
  }

  Entry*& slot_for(Key key);
  Entry& entry_for(Key key, const Footprint::Touch& what, uint16_t offset);
  Entry& recent_entry(Key key, uint64_t salt, const Footprint::Touch& what, uint16_t offset);
  void give_bits(Entry& entry);
  void record_lanes(const Footprint::Touch& what, uint64_t identity, memory::Address start, const Spans& spans);

  struct Scattered {
    uint64_t lanes = 0;
    std::unique_ptr<DenseBits> bits;
  };

  std::map<std::pair<uint64_t, uint64_t>, Scattered> scattered_;  // an identity has only part of the allocation's id
  std::deque<Entry> entries_;
  std::shared_ptr<std::deque<Footprint::PageBits>> bits_;
  std::vector<Entry*> index_;            // open addressing, and at most half full
  std::vector<Entry*> recent_{nullptr};  // by page, with no search; it grows with `index_`
};

}  // namespace wg::check
