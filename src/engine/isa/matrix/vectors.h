// The vector operations of matrix products that compilers do not find by themselves, at each SIMD level.
#pragma once

#include <immintrin.h>

#include "engine/ir/lanes.h"
#include "engine/isa/small_floats.h"
#include "engine/simt/simd.h"

namespace wg::engine::matrix {

alignas(64) inline constexpr auto kE2m1Values = [] {
  std::array<float, 16> values{};
  for (uint32_t bits = 0; bits < values.size(); ++bits) values[bits] = e2m1_to_float(bits);
  return values;
}();

/// A quad is four floats, as four lanes share a row. Vectors are passed by
/// reference, since the callers are compiled for their level only once they have been inlined.
template <Simd>
struct Vectors;

template <>
struct Vectors<Simd::kSse2> {
  using Floats = __m128;
  static void repeat(Floats& to, float value) { to = _mm_set1_ps(value); }
  static void repeat_quad(Floats& to, const float* quad) { to = _mm_loadu_ps(quad); }
  /// Element i of each quad becomes that quad's element number (Picks >> 2i) & 3.
  template <int Picks>
  static void shuffle(Floats& to, const Floats& from) {
    to = _mm_shuffle_ps(from, from, Picks);
  }
  static void add_product(Floats& sum, const Floats& a, const Floats& b) { sum += a * b; }
  static bool has_nan(const Floats& floats) { return _mm_movemask_ps(_mm_cmpunord_ps(floats, floats)) != 0; }
  /// Widens the low and the high f16 of each word of a fragment.
  static void widen_halves(const uint32_t* __restrict words, float* __restrict low, float* __restrict high) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      low[lane] = half_to_float(words[lane]);
      high[lane] = half_to_float(words[lane] >> 16);
    }
  }
  /// Widens the e2m1 that starts at bit `shift` of each word.
  static void widen_e2m1(const uint32_t* __restrict words, int shift, float* __restrict plane) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) plane[lane] = kE2m1Values[words[lane] >> shift & 15];
  }
  /// Reorders a fragment of B so that word w of columns 0, 2, 4, 6, 1, 3, 5, 7 comes at 8w.
  static void columns_innermost(const uint32_t* from, uint32_t* to) {
    for (unsigned at = 0; at < kWarpSize; ++at) to[at] = from[at % 4 * 8 + (at & 4) + at / 8];
  }
};

template <>
struct Vectors<Simd::kAvx2> {
  using Floats = __m256;
  [[WG_AVX2]] static void repeat(Floats& to, float value) { to = _mm256_set1_ps(value); }
  [[WG_AVX2]] static void repeat_quad(Floats& to, const float* quad) {
    to = _mm256_broadcast_ps(reinterpret_cast<const __m128*>(quad));
  }
  template <int Picks>
  [[WG_AVX2]] static void shuffle(Floats& to, const Floats& from) {
    to = _mm256_permute_ps(from, Picks);
  }
  [[WG_AVX2]] static void add_product(Floats& sum, const Floats& a, const Floats& b) {
    sum = _mm256_fmadd_ps(a, b, sum);
  }
  [[WG_AVX2]] static bool has_nan(const Floats& floats) {
    return _mm256_movemask_ps(_mm256_cmp_ps(floats, floats, _CMP_UNORD_Q)) != 0;
  }
  [[WG_AVX2]] static void widen_halves(const uint32_t* words, float* low, float* high) {
    const __m256i lows_first =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < kWarpSize; lane += 8) {
      const __m256i pairs = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(words + lane));
      const __m256i sorted = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(pairs, lows_first), 0b11'01'10'00);
      _mm256_storeu_ps(low + lane, _mm256_cvtph_ps(_mm256_castsi256_si128(sorted)));
      _mm256_storeu_ps(high + lane, _mm256_cvtph_ps(_mm256_extracti128_si256(sorted, 1)));
    }
  }
  /// Widens each byte of a fragment's words into a plane of its own, by way of the f16 that has 2^-8 of its value.
  [[WG_AVX2]] static void widen_e4m3(const uint32_t* words, float* planes, size_t plane_size) {
    const __m256i by_byte =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < kWarpSize; lane += 8) {
      const __m256i quads = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(words + lane));
      const __m256i sorted =
          _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(quads, by_byte), _mm256_setr_epi32(0, 4, 2, 6, 1, 5, 3, 7));
#pragma GCC unroll 2
      for (size_t pair = 0; pair < 2; ++pair) {
        const __m256i none = _mm256_setzero_si256();
        const __m256i on_top = pair == 0 ? _mm256_unpacklo_epi8(none, sorted) : _mm256_unpackhi_epi8(none, sorted);
        const __m256i finite = _mm256_srai_epi16(on_top, 1) & _mm256_set1_epi16(static_cast<int16_t>(0xbf80));
        const __m256i nan = _mm256_set1_epi16(0x7f00);
        const __m256i halves = finite | _mm256_cmpeq_epi16(on_top & nan, nan);
        float* to = planes + 2 * pair * plane_size + lane;
        _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm256_castsi256_si128(halves)) * 256);
        _mm256_storeu_ps(to + plane_size, _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)) * 256);
      }
    }
  }
  [[WG_AVX2]] static void widen_e2m1(const uint32_t* words, int shift, float* plane) {
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < kWarpSize; lane += 8) {
      const __m256i bits = _mm256_srli_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(words + lane)), shift);
      const __m256 sign = _mm256_and_ps(_mm256_castsi256_ps(_mm256_slli_epi32(bits, 28)), _mm256_set1_ps(-0.0F));
      _mm256_storeu_ps(plane + lane,
                       _mm256_or_ps(_mm256_permutevar8x32_ps(_mm256_load_ps(kE2m1Values.data()), bits), sign));
    }
  }
  [[WG_AVX2]] static void columns_innermost(const uint32_t* from, uint32_t* to) {
    const auto* in = reinterpret_cast<const __m256i*>(from);
    auto* out = reinterpret_cast<__m256i*>(to);
    const __m256i r0 = _mm256_loadu_si256(in), r1 = _mm256_loadu_si256(in + 1);
    const __m256i r2 = _mm256_loadu_si256(in + 2), r3 = _mm256_loadu_si256(in + 3);
    const __m256i low01 = _mm256_unpacklo_epi32(r0, r1), low23 = _mm256_unpacklo_epi32(r2, r3);
    const __m256i high01 = _mm256_unpackhi_epi32(r0, r1), high23 = _mm256_unpackhi_epi32(r2, r3);
    _mm256_storeu_si256(out, _mm256_unpacklo_epi64(low01, low23));
    _mm256_storeu_si256(out + 1, _mm256_unpackhi_epi64(low01, low23));
    _mm256_storeu_si256(out + 2, _mm256_unpacklo_epi64(high01, high23));
    _mm256_storeu_si256(out + 3, _mm256_unpackhi_epi64(high01, high23));
  }
};

template <>
struct Vectors<Simd::kAvx512> {
  using Floats = __m512;
  // The intrinsics without a mask make GCC 12 warn of an uninitialised value.
  static constexpr __mmask16 kAll = 0xffff;

  [[WG_AVX512]] static void repeat(Floats& to, float value) { to = _mm512_set1_ps(value); }
  [[WG_AVX512]] static void repeat_quad(Floats& to, const float* quad) {
    to = _mm512_maskz_broadcast_f32x4(kAll, _mm_loadu_ps(quad));
  }
  template <int Picks>
  [[WG_AVX512]] static void shuffle(Floats& to, const Floats& from) {
    to = _mm512_maskz_permute_ps(kAll, from, Picks);
  }
  [[WG_AVX512]] static void add_product(Floats& sum, const Floats& a, const Floats& b) {
    sum = _mm512_fmadd_ps(a, b, sum);
  }
  [[WG_AVX512]] static bool has_nan(const Floats& floats) {
    return _mm512_cmp_ps_mask(floats, floats, _CMP_UNORD_Q) != 0;
  }
  [[WG_AVX512]] static void widen_halves(const uint32_t* words, float* low, float* high) {
    for (unsigned lane = 0; lane < kWarpSize; lane += 16) {
      const __m512i pairs = _mm512_loadu_si512(words + lane);
      const __m512i upper = _mm512_maskz_srli_epi32(kAll, pairs, 16);
      _mm512_storeu_ps(low + lane, _mm512_maskz_cvtph_ps(kAll, _mm512_maskz_cvtepi32_epi16(kAll, pairs)));
      _mm512_storeu_ps(high + lane, _mm512_maskz_cvtph_ps(kAll, _mm512_maskz_cvtepi32_epi16(kAll, upper)));
    }
  }
  [[WG_AVX512]] static void widen_e2m1(const uint32_t* words, int shift, float* plane) {
    for (unsigned lane = 0; lane < kWarpSize; lane += 16) {
      const __m512i bits = _mm512_maskz_srl_epi32(kAll, _mm512_loadu_si512(words + lane), _mm_cvtsi32_si128(shift));
      _mm512_storeu_ps(plane + lane, _mm512_maskz_permutexvar_ps(kAll, bits, _mm512_load_ps(kE2m1Values.data())));
    }
  }
  [[WG_AVX512]] static void columns_innermost(const uint32_t* from, uint32_t* to) {
    const __m512i first = _mm512_setr_epi32(0, 8, 16, 24, 4, 12, 20, 28, 1, 9, 17, 25, 5, 13, 21, 29);
    const __m512i second = _mm512_add_epi32(first, _mm512_set1_epi32(2));
    const __m512i low = _mm512_loadu_si512(from), high = _mm512_loadu_si512(from + 16);
    _mm512_storeu_si512(to, _mm512_permutex2var_epi32(low, first, high));
    _mm512_storeu_si512(to + 16, _mm512_permutex2var_epi32(low, second, high));
  }
};

/// A plane is one element from each word of a fragment, as floats.
template <unsigned Bits, class Value>
void widen_as(const uint32_t* __restrict words, float* __restrict planes, size_t plane_size, Value value) {
  for (unsigned element = 0; element < 32 / Bits; ++element) {
    float* __restrict plane = planes + element * plane_size;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) plane[lane] = value(words[lane] >> (element * Bits));
  }
}

/// In the product of shadows, an element is NaN if any of its bits is undefined, and otherwise zero.
constexpr float shadow_value(uint32_t undefined) { return bits_float(undefined != 0 ? kFloatNan : 0); }
constexpr uint32_t shadow_bits(float value) { return value != value ? ~0U : 0; }

}  // namespace wg::engine::matrix
