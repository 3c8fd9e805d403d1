#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace wg::engine {

constexpr unsigned kWarpSize = 32;

/// Bit l stands for lane l of a warp.
using LaneMask = uint32_t;
constexpr LaneMask kAllLanes = 0xffffffff;

constexpr LaneMask lane_bit(unsigned lane) { return LaneMask{1} << lane; }
constexpr bool has_lane(LaneMask mask, unsigned lane) { return ((mask >> lane) & 1) != 0; }
constexpr unsigned first_lane(LaneMask mask) { return static_cast<unsigned>(std::countr_zero(mask)); }
constexpr unsigned last_lane(LaneMask mask) { return 31 - static_cast<unsigned>(std::countl_zero(mask)); }
constexpr unsigned lane_count(LaneMask mask) { return static_cast<unsigned>(std::popcount(mask)); }

/// lane_bit as a table, since SSE2 cannot shift each element by its own amount.
alignas(64) inline constexpr std::array<LaneMask, kWarpSize> kLaneBits = [] {
  std::array<LaneMask, kWarpSize> bits{};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

/// The lanes of a mask in ascending order: `for (unsigned lane : lanes_of(mask))`.
struct LaneRange {
  LaneMask left;

  constexpr unsigned operator*() const { return first_lane(left); }
  constexpr void operator++() { left &= left - 1; }
  constexpr bool operator==(const LaneRange&) const = default;
  constexpr LaneRange begin() const { return *this; }
  static constexpr LaneRange end() { return {0}; }
};

constexpr LaneRange lanes_of(LaneMask mask) { return {mask}; }

/// The lanes for which `test` holds. It is asked of all 32, in a form that compilers vectorise.
template <class Test>
[[gnu::always_inline]] inline LaneMask lanes_where(Test test) {
  LaneMask mask = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) mask |= kLaneBits[lane] & -static_cast<LaneMask>(test(lane));
  return mask;
}

}  // namespace wg::engine
