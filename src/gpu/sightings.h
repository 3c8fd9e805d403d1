// Programs repeat themselves, so what is costly is spent on the first times that something happens.
#pragma once

#include <cstdint>
#include <unordered_map>

namespace wg::gpu {

/// Tells apart things that are described by a few numbers.
struct Likeness {
  Likeness& operator<<(uint64_t number) {
    hash = (hash ^ hash >> 29 ^ number) * 0x9e3779b97f4a7c15;
    return *this;
  }

  uint64_t hash = 1;
};

class Sightings {
 public:
  /// Returns how often it has been seen before.
  uint64_t add(Likeness likeness) {
    if (counts_.size() == kMostKept) counts_.clear();
    return counts_[likeness.hash]++;
  }

 private:
  static constexpr size_t kMostKept = 1 << 18;

  std::unordered_map<uint64_t, uint64_t> counts_;
};

}  // namespace wg::gpu
