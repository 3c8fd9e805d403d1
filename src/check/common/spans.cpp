#include "check/common/spans.h"

#include <emmintrin.h>

namespace wg::check {

using engine::first_lane;
using engine::kWarpSize;
using engine::lane_bit;
using engine::LaneMask;

void Spans::add_runs(const std::array<uint32_t, kWarpSize>& offsets, LaneMask lanes, uint32_t bytes, bool contiguous) {
  // Bit l says how lane l stands to lane l - 1.
  LaneMask follows = lanes & (lanes << 1), repeats = 0;
  if (!contiguous) {
    LaneMask same = 0, next = 0;
    for (unsigned lane = 0; lane < kWarpSize; lane += 4) {
      const auto load = [&](unsigned at) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(&offsets[at])); };
      const __m128i steps = _mm_sub_epi32(load(lane), lane == 0 ? _mm_slli_si128(load(0), 4) : load(lane - 1));
      const auto where_equal = [&](uint32_t step) {
        return static_cast<LaneMask>(
                   _mm_movemask_ps(_mm_castsi128_ps(_mm_cmpeq_epi32(steps, _mm_set1_epi32(static_cast<int>(step))))))
               << lane;
      };
      same |= where_equal(0);
      next |= where_equal(bytes);
    }
    repeats = follows & same;
    follows &= next;
  }
  if (repeats == 0) {
    // The same as below, but no run has to wait for the length of the one before.
    Span* span = spans_.data();
    for (LaneMask firsts = lanes & ~follows, lasts = lanes & ~(follows >> 1); firsts != 0;
         firsts &= firsts - 1, lasts &= lasts - 1) {
      const unsigned first = first_lane(firsts), last = first_lane(lasts);
      *span++ = {offsets[first], bytes * (last - first + 1), (lane_bit(last) << 1) - lane_bit(first), last != first};
    }
    count_ = static_cast<size_t>(span - spans_.data());
    return;
  }
  for (LaneMask left = lanes; left != 0;) {
    const unsigned first = first_lane(left);
    const auto more_linear = static_cast<unsigned>(std::countr_one(follows >> first >> 1));
    const auto more = more_linear + static_cast<unsigned>(std::countr_one(repeats >> first >> 1));
    const LaneMask run = (engine::kAllLanes >> (kWarpSize - 1 - more)) << first;
    spans_[count_++] = {offsets[first], bytes * (more_linear + 1), run, more_linear != 0};
    left &= ~run;
  }
}

void Spans::add_used_parts(const std::array<uint32_t, kWarpSize>& offsets, LaneMask lanes, uint32_t used) {
  for (const unsigned lane : engine::lanes_of(lanes)) {
    for (uint32_t left = used; left != 0;) {
      const unsigned start = first_lane(left);
      const auto length = static_cast<unsigned>(std::countr_one(left >> start));
      spans_[count_++] = {offsets[lane] + start, length, lane_bit(lane), false};
      left &= ~((lane_bit(length) - 1) << start);
    }
  }
}

}  // namespace wg::check
