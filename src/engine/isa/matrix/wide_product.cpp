#include "engine/isa/matrix/wide_product.h"

#include "engine/isa/matrix/matrix.h"
#include "engine/isa/matrix/vectors.h"

namespace wg::engine::matrix {
namespace {

using Wide = Vectors<Simd::kAvx512>;

constexpr size_t kDepth = 16, kTilesAtOnce = 2;

/// For each half of a word: which of a fragment's 64 elements each place of its plane takes.
using Picks = std::array<std::array<uint16_t, kWarpSize>, 2>;

constexpr Picks picks_for(bool columns_innermost, bool transposes) {
  Picks picks{};
  for (unsigned half = 0; half < 2; ++half) {
    for (unsigned at = 0; at < kWarpSize; ++at) {
      const unsigned element = 2 * (columns_innermost ? at % 4 * 8 + (at & 4) + at / 8 : at) + half;
      picks[half][at] = static_cast<uint16_t>(transposes ? element % 8 * 8 + element / 8 : element);
    }
  }
  return picks;
}

constexpr std::array kRowPicks = {picks_for(false, false), picks_for(false, true)};
constexpr std::array kColumnPicks = {picks_for(true, false), picks_for(true, true)};

template <bool Bf16>
[[WG_AVX512]] inline __m512 widen_sixteen(__m256i halves) {
  if constexpr (!Bf16) return _mm512_maskz_cvtph_ps(Wide::kAll, halves);
  return __m512(_mm512_maskz_slli_epi32(Wide::kAll, _mm512_maskz_cvtepu16_epi32(Wide::kAll, halves), 16));
}

/// A fragment's two planes, each as two vectors.
template <bool Bf16>
[[WG_AVX512]] inline void widen_fragment(const uint32_t* words, const Picks& picks, __m512* planes) {
  const __m512i first = _mm512_load_si512(words), second = _mm512_load_si512(words + 16);
#pragma GCC unroll 2
  for (size_t half = 0; half < 2; ++half) {
    const __m512i picked = _mm512_permutex2var_epi16(first, _mm512_loadu_si512(picks[half].data()), second);
    planes[2 * half] = widen_sixteen<Bf16>(_mm512_maskz_extracti64x4_epi64(0xf, picked, 0));
    planes[2 * half + 1] = widen_sixteen<Bf16>(_mm512_maskz_extracti64x4_epi64(0xf, picked, 1));
  }
}

/// For each step along K and each four rows: each row's element, in all lanes that hold that row.
using SpreadRows = __m512[kDepth][4];

template <bool Bf16>
[[WG_AVX512]] inline void spread_rows(const Context& context, const Product& product, const Row* a, SpreadRows& rows) {
  const __m512 sign = _mm512_set1_ps(product.negates ? -0.0F : 0.0F);
  for (size_t fragment = 0; fragment < 4; ++fragment) {
    __m512 planes[4];
    widen_fragment<Bf16>(context.row<uint32_t>(a[fragment]), kRowPicks[product.transposes_a ? 1 : 0], planes);
#pragma GCC unroll 4
    for (size_t part = 0; part < 4; ++part) {
      const size_t step = 8 * (fragment / 2) + 4 * (part / 2), group = 2 * (fragment % 2) + part % 2;
      const __m512 plane = _mm512_xor_ps(planes[part], sign);
      Wide::shuffle<0x00>(rows[step][group], plane);
      Wide::shuffle<0x55>(rows[step + 1][group], plane);
      Wide::shuffle<0xaa>(rows[step + 2][group], plane);
      Wide::shuffle<0xff>(rows[step + 3][group], plane);
    }
  }
}

/// Every NaN becomes the GPU's, and -0 becomes 0.
[[WG_AVX512]] inline __m512 tidied(__m512 sum) {
  constexpr int kResponses = 0x1111'1800;  // by class: the two NaNs, zero, and then all others
  return _mm512_fixupimm_ps(_mm512_set1_ps(bits_float(kFloatNan)), sum, _mm512_set1_epi32(kResponses), 0);
}

template <bool Bf16>
[[gnu::flatten, WG_AVX512]] const Instr* run_wide(Context& context, const Instr* instr) {
  const Product product = product_of(instr);
  const Row* const sources = instr->sources().data();
  const __mmask16 adds = has_lane(context.predicate(sources[0]), first_lane(context.active)) ? Wide::kAll : 0;
  const Row* const b = sources + 1 + 4;
  const Picks& picks = kColumnPicks[product.transposes_b ? 1 : 0];
  SpreadRows rows;
  spread_rows<Bf16>(context, product, sources + 1, rows);
  // All of B comes first, so that no load below has to wait for its store.
  __m512 columns[kMostFragments][4];
  for (size_t fragment = 0; fragment < size_t{2} * product.tiles; ++fragment)
    widen_fragment<Bf16>(context.row<uint32_t>(b[fragment]), picks, columns[fragment]);

  for (size_t tile = 0; tile < product.tiles; tile += kTilesAtOnce) {
    __m512 sums[2 * kTilesAtOnce][4] = {};  // by tile, then even or odd columns, then four rows
    const auto* quads = reinterpret_cast<const float*>(columns[2 * tile]);
#pragma GCC unroll 4
    for (size_t step = 0; step < kDepth; ++step) {
#pragma GCC unroll 4
      for (size_t part = 0; part < 2 * kTilesAtOnce; ++part) {
        __m512 quad;
        Wide::repeat_quad(quad, quads + part / 2 * 8 * kDepth + 8 * step + part % 2 * 4);
#pragma GCC unroll 4
        for (size_t group = 0; group < 4; ++group) Wide::add_product(sums[part][group], rows[step][group], quad);
      }
    }
#pragma GCC unroll 8
    for (size_t result = 0; result < 4 * kTilesAtOnce; ++result) {
      auto* d = reinterpret_cast<float*>(context.bases[0] + instr->rows[4 * tile + result].offset());
#pragma GCC unroll 2
      for (size_t half = 0; half < 2; ++half) {
        const __m512 sum = sums[result / 4 * 2 + result % 2][result / 2 % 2 * 2 + half];
        _mm512_store_ps(d + 16 * half, tidied(_mm512_mask_add_ps(sum, adds, sum, _mm512_load_ps(d + 16 * half))));
      }
    }
  }
  return instr + 1;
}

}  // namespace

Handler wide_product_handler(const Product& product) {
  const bool has_halves = product.a == product.b && ptx::bits_of(product.a) == 16;
  if (simd_level() != Simd::kAvx512 || !has_halves || product.d != ptx::Type::kF32 || product.sparse ||
      product.tiles % kTilesAtOnce != 0)
    return nullptr;
  return product.a == ptx::Type::kBf16 ? &run_wide<true> : &run_wide<false>;
}

}  // namespace wg::engine::matrix
