// Seeded choices for property tests, the same with every standard library.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <vector>

#include "support/mix_bits.h"

namespace wg {

class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed * 0x2545f4914f6cdd1d) {}

  /// SplitMix64.
  uint64_t bits() { return mix_bits(state_ += 0x9e3779b97f4a7c15); }
  uint32_t word() { return static_cast<uint32_t>(bits()); }
  uint32_t below(uint64_t end) { return static_cast<uint32_t>(bits() % end); }
  bool one_in(uint32_t count) { return below(count) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class T>
  const T& pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

 private:
  uint64_t state_;
};

/// How many seeds a test tries. WG_TEST_SCALE in the environment multiplies it, for a longer search.
inline uint64_t seeds(uint64_t usual) {
  const char* scale = std::getenv("WG_TEST_SCALE");
  return scale == nullptr ? usual : usual * std::strtoull(scale, nullptr, 10);
}

}  // namespace wg
