#pragma once

#include <array>
#include <deque>
#include <memory>
#include <unordered_map>

#include "check/footprint.h"
#include "check/spans.h"
#include "engine/events.h"

namespace wg::check {

/// Gathers one worker's part of a launch's footprint.
class FootprintRecorder {
 public:
  /// `spans` count from `start`, an address in the allocation. Only the flags of `what` matter.
  void record(const Footprint::Touch& what, memory::Address start, const Span* first, const Span* last);
  /// Adds the touches to `footprint`. They point into what is returned.
  std::shared_ptr<const void> hand_over(Footprint& footprint);

 private:
  struct Key {
    memory::Address page;
    uint64_t what;  // the site and the flags; never 0

    bool operator==(const Key&) const = default;
    size_t operator()(const Key& key) const {
      return (key.page / Footprint::kPageBytes + key.what * 0x9e3779b1) * 0x9e3779b97f4a7c15 >> 32;
    }
  };

  struct Entry {
    Key key;
    Footprint::Touch touch;
    Footprint::PageBits bits;
  };

  Entry& entry_for(Key key, const Footprint::Touch& what);

  std::deque<Entry> entries_;
  std::unordered_map<Key, Entry*, Key> index_;
  std::array<Entry*, 1024> recent_{};
};

}  // namespace wg::check
