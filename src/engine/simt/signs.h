// The top bits of a row's cells. Compilers do not find these instructions by themselves.
#pragma once

#include <immintrin.h>

#include <cstdint>

#include "engine/simt/simd.h"

namespace wg::engine {
namespace signs_detail {

inline uint32_t sse2(const uint32_t* at) { return _mm_movemask_ps(_mm_load_ps(reinterpret_cast<const float*>(at))); }
inline uint32_t sse2(const uint64_t* at) { return _mm_movemask_pd(_mm_load_pd(reinterpret_cast<const double*>(at))); }
[[WG_AVX2]] inline uint32_t avx2(const uint32_t* at) {
  return _mm256_movemask_ps(_mm256_load_ps(reinterpret_cast<const float*>(at)));
}
[[WG_AVX2]] inline uint32_t avx2(const uint64_t* at) {
  return _mm256_movemask_pd(_mm256_load_pd(reinterpret_cast<const double*>(at)));
}
[[WG_AVX512]] inline uint32_t avx512(const uint32_t* at) { return _mm512_movepi32_mask(_mm512_load_si512(at)); }
[[WG_AVX512]] inline uint32_t avx512(const uint64_t* at) { return _mm512_movepi64_mask(_mm512_load_si512(at)); }

}  // namespace signs_detail

template <Simd Level, class C>
LaneMask sign_bits(const C* cells) {
  constexpr unsigned kStep = (16U << static_cast<unsigned>(Level)) / sizeof(C);
  LaneMask mask = 0;
#pragma GCC unroll 16
  for (unsigned lane = 0; lane < kWarpSize; lane += kStep) {
    const C* at = cells + lane;
    mask |= (Level == Simd::kAvx512 ? signs_detail::avx512(at)
             : Level == Simd::kAvx2 ? signs_detail::avx2(at)
                                    : signs_detail::sse2(at))
            << lane;
  }
  return mask;
}

}  // namespace wg::engine
