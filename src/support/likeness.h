// Recognising what has been seen before, at the cost of one cache miss.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace wg {

/// Stands for a thing that some numbers describe. Two things share one only by a chance of one in 2^64.
struct Likeness {
  Likeness& operator<<(uint64_t number) {
    const __uint128_t product = __uint128_t{hash ^ number} * 0x9e3779b97f4a7c15;
    hash = static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
    return *this;
  }

  uint64_t hash = 0x243f6a8885a308d3;
};

/// A value for each likeness, which starts as zero. When it has very many, it forgets them all.
template <class Value>
class ByLikeness {
 public:
  Value& operator[](Likeness likeness) {
    Entry* entry = &place_for(likeness.hash);
    if (entry->hash == likeness.hash) return entry->value;
    if (2 * ++count_ > entries_.size()) {
      grow();
      entry = &place_for(likeness.hash);
    }
    entry->hash = likeness.hash;
    return entry->value;
  }

 private:
  struct Entry {
    uint64_t hash = 0;
    Value value{};
  };

  static constexpr size_t kLeastEntries = 256, kMostEntries = 1 << 19;

  Entry& place_for(uint64_t hash) {
    for (size_t index = hash;; ++index) {
      Entry& entry = entries_[index & (entries_.size() - 1)];
      if (entry.hash == hash || entry.hash == 0) return entry;
    }
  }

  void grow() {
    if (entries_.size() == kMostEntries) {
      *this = {};
      return;
    }
    for (const Entry& old : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (old.hash != 0) place_for(old.hash) = old;
    }
  }

  std::vector<Entry> entries_ = std::vector<Entry>(kLeastEntries);
  size_t count_ = 0;
};

}  // namespace wg
