#include "check/common/spans.h"

#include <emmintrin.h>

namespace wg::check {

void Spans::compare_neighbours() {
  const auto steps_at = [&](unsigned lane) {
    const auto load = [&](unsigned at) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(&offsets()[at])); };
    // A load across two earlier stores would wait for both.
    const __m128i own = load(lane), before = lane == 0 ? _mm_setzero_si128() : _mm_srli_si128(load(lane - 4), 12);
    return _mm_sub_epi32(own, _mm_or_si128(_mm_slli_si128(own, 4), before));
  };
  engine::LaneMask same = 0, next = 0;
#pragma GCC unroll 2
  for (unsigned lane = 0; lane < engine::kWarpSize; lane += 16) {
    const __m128i steps[] = {steps_at(lane), steps_at(lane + 4), steps_at(lane + 8), steps_at(lane + 12)};
    const auto where_equal = [&](uint32_t step) {
      const auto equal = [&](int part) { return _mm_cmpeq_epi32(steps[part], _mm_set1_epi32(static_cast<int>(step))); };
      const __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(equal(0), equal(1)), _mm_packs_epi32(equal(2), equal(3)));
      return static_cast<engine::LaneMask>(_mm_movemask_epi8(bytes)) << lane;
    };
    same |= where_equal(0);
    next |= where_equal(bytes_);
  }
  repeats_ = follows_ & same;
  follows_ &= next;
}

}  // namespace wg::check
