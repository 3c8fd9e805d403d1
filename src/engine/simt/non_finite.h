// Noticing a NaN or an infinity among a warp's results, at a cost that every floating-point operation can bear.
#pragma once

#include <immintrin.h>

#include <cstdint>

#include "engine/simt/context.h"
#include "engine/simt/simd.h"

namespace wg::engine {

/// The exponent of the float that fills a cell.
template <class C>
constexpr C kExponentOf = sizeof(C) == 8 ? static_cast<C>(uint64_t{0x7ff} << 52) : 0x7f800000;

namespace exponent_detail {

// An exponent of all ones carries into the sign above it when its lowest bit is added.
inline bool carries_sse2(const __m128i* row, unsigned count, int64_t mask, int64_t lowest, int64_t signs) {
  __m128i sums = _mm_setzero_si128();
#pragma GCC unroll 16
  for (unsigned i = 0; i < count; ++i) sums |= _mm_add_epi64(_mm_load_si128(row + i) & mask, _mm_set1_epi64x(lowest));
  sums &= signs;
  return _mm_movemask_epi8(sums) != 0;
}
[[WG_AVX2]] inline bool carries_avx2(const __m256i* row, unsigned count, int64_t mask, int64_t lowest, int64_t signs) {
  __m256i sums = _mm256_setzero_si256();
#pragma GCC unroll 8
  for (unsigned i = 0; i < count; ++i)
    sums |= _mm256_add_epi64(_mm256_load_si256(row + i) & mask, _mm256_set1_epi64x(lowest));
  return _mm256_testz_si256(sums, _mm256_set1_epi64x(signs)) == 0;
}
[[WG_AVX512]] inline bool carries_avx512(const __m512i* row, unsigned count, int64_t mask, int64_t lowest,
                                         int64_t signs) {
  __m512i sums = _mm512_setzero_si512();
#pragma GCC unroll 4
  for (unsigned i = 0; i < count; ++i)
    sums |= _mm512_add_epi64(_mm512_load_si512(row + i) & mask, _mm512_set1_epi64(lowest));
  return _mm512_test_epi64_mask(sums, _mm512_set1_epi64(signs)) != 0;
}

[[WG_AVX512]] inline bool has_non_finite_avx512(const float* row) {
  constexpr int kClasses = 0x99;  // both kinds of NaN, and both infinities
  return _kortestz_mask16_u8(_mm512_fpclass_ps_mask(_mm512_load_ps(row), kClasses),
                             _mm512_fpclass_ps_mask(_mm512_load_ps(row + 16), kClasses)) == 0;
}

}  // namespace exponent_detail

/// Whether some lane of a row has all the bits of one of `exponents`. Each of those lies just below a sign bit.
template <Simd Level, class C>
[[gnu::always_inline]] inline bool has_full_exponent(const C* cells, C exponents) {
  const uint64_t mask = sizeof(C) == 8 ? exponents : exponents * uint64_t{0x1'0000'0001};
  const uint64_t lowest = mask & ~(mask << 1), signs = mask + lowest;
  constexpr unsigned kCount = sizeof(C) * kWarpSize / (16U << static_cast<unsigned>(Level));
  if constexpr (Level == Simd::kAvx512) {
    if (sizeof(C) == 4 && exponents == kExponentOf<C>)
      return exponent_detail::has_non_finite_avx512(reinterpret_cast<const float*>(cells));
    return exponent_detail::carries_avx512(reinterpret_cast<const __m512i*>(cells), kCount, mask, lowest, signs);
  } else if constexpr (Level == Simd::kAvx2) {
    return exponent_detail::carries_avx2(reinterpret_cast<const __m256i*>(cells), kCount, mask, lowest, signs);
  } else {
    return exponent_detail::carries_sse2(reinterpret_cast<const __m128i*>(cells), kCount, mask, lowest, signs);
  }
}

/// Shows Context::non_finite_cells to Observer::on_non_finite, and makes them the operation's result.
[[gnu::noinline]] const Instr* finish_non_finite(Context& context, const Instr* instr);

}  // namespace wg::engine
