// How wide_product.cpp treats each type of multiplicand, with AVX-512.
//
// A format turns a fragment into `kPlanes` planes of two vectors each, adds the product of two vectors to a sum, and
// adds that sum to the accumulator.
#pragma once

#include "engine/isa/matrix/product.h"
#include "engine/isa/matrix/vectors.h"

namespace wg::engine::matrix::wide {

using Wide = Vectors<Simd::kAvx512>;

/// Which of a fragment's 64 halves of words each half of two vectors takes.
using Picks = std::array<std::array<uint16_t, kWarpSize>, 2>;

[[WG_AVX512]] inline __m512i pick(const uint32_t* words, const Picks& picks, size_t vector) {
  return _mm512_permutex2var_epi16(_mm512_load_si512(words), _mm512_loadu_si512(picks[vector].data()),
                                   _mm512_load_si512(words + 16));
}

struct Floats {
  /// Whether the first vector takes all the low halves. Otherwise words stay whole.
  static constexpr bool kPartsWords = false;
  static constexpr uint32_t kSigns = kFloatSign;  // in a cell of a plane
  static constexpr uint32_t kBias = 0;            // what each cell of A is raised by

  /// Whether another format must take the product.
  bool declines() const { return false; }
  [[WG_AVX512]] static void add_product(__m512& sum, __m512 a, __m512 b) { Wide::add_product(sum, a, b); }
  /// Every NaN becomes the GPU's, and -0 becomes 0.
  [[WG_AVX512]] static __m512 total(const Product& /*product*/, __m512 sum, __m512 accumulator) {
    constexpr int kResponses = 0x1111'1800;  // by class: the two NaNs, zero, and then all others
    return _mm512_fixupimm_ps(_mm512_set1_ps(bits_float(kFloatNan)), sum + accumulator, _mm512_set1_epi32(kResponses),
                              0);
  }
};

template <bool Bf16>
struct Halves : Floats {
  static constexpr size_t kPlanes = 2;
  static constexpr bool kPartsWords = true;

  [[WG_AVX512]] static __m512 widen(__m256i halves) {
    if constexpr (!Bf16) return _mm512_maskz_cvtph_ps(Wide::kAll, halves);
    return __m512(_mm512_maskz_slli_epi32(Wide::kAll, _mm512_maskz_cvtepu16_epi32(Wide::kAll, halves), 16));
  }
  [[WG_AVX512]] static void to_planes(__m512i first, __m512i second, __m512* planes) {
    for (const __m512i halves : {first, second}) {
      *planes++ = widen(_mm512_maskz_extracti64x4_epi64(0xf, halves, 0));
      *planes++ = widen(_mm512_maskz_extracti64x4_epi64(0xf, halves, 1));
    }
  }
};

template <unsigned Bits, float (*Value)(uint32_t)>
struct Widened : Floats {
  static constexpr size_t kPlanes = 32 / Bits;

  [[WG_AVX512]] static void to_planes(__m512i first, __m512i second, __m512* planes) {
    const __m512i words[] = {first, second};
    widen_as<Bits>(reinterpret_cast<const uint32_t*>(words), reinterpret_cast<float*>(planes), kWarpSize,
                   [](uint32_t bits) { return Value(bits); });
  }
};

/// For AVX512_BF16. It flushes subnormal numbers, so it declines elements whose products could be such.
struct Bf16Pairs : Floats {
  static constexpr size_t kPlanes = 1;
  static constexpr uint32_t kSigns = 0x8000'8000;

  bool declines() const { return tiny != 0; }
  [[WG_AVX512]] void to_planes(__m512i first, __m512i second, __m512* planes) {
    constexpr int16_t kSmallest = 0x2000;  // 2^-63
    for (const __m512i pairs : {first, second}) {
      const __m512i sizes = pairs & _mm512_set1_epi16(INT16_MAX);
      tiny |= _mm512_mask_cmplt_epi16_mask(_mm512_test_epi16_mask(sizes, sizes), sizes, _mm512_set1_epi16(kSmallest));
      *planes++ = __m512(pairs);
    }
  }
  [[WG_AVX512]] static void add_product(__m512& sum, __m512 a, __m512 b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  }

  uint32_t tiny = 0;
};

/// For AVX512_VNNI, which takes A as unsigned and B as signed.
template <bool SignedA>
struct Bytes {
  static constexpr size_t kPlanes = 1;
  static constexpr bool kPartsWords = false;
  static constexpr uint32_t kSigns = 0, kBias = SignedA ? 0x8080'8080 : 0;

  bool declines() const { return false; }
  [[WG_AVX512]] static void to_planes(__m512i first, __m512i second, __m512* planes) {
    planes[0] = __m512(first);
    planes[1] = __m512(second);
  }
  [[WG_AVX512]] static void add_product(__m512& sum, __m512 a, __m512 b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  }
  [[WG_AVX512]] static __m512 total(const Product& product, __m512 sum, __m512 accumulator) {
    using Words [[gnu::vector_size(64)]] = uint32_t;
    const auto term = Words(sum), old = Words(accumulator), wrapped = term + old;
    const __mmask16 clamps = product.saturates ? _mm512_movepi32_mask(__m512i((wrapped ^ term) & (wrapped ^ old))) : 0;
    return _mm512_mask_mov_ps(__m512(wrapped), clamps, __m512((term >> 31) + INT32_MAX));
  }
};

}  // namespace wg::engine::matrix::wide
