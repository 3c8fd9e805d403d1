#include "engine/isa/matrix/wide_product.h"

#include "engine/isa/matrix/matrix.h"
#include "engine/isa/matrix/wide_formats.h"

namespace wg::engine::matrix {
namespace wide {
namespace {

constexpr size_t kTilesAtOnce = 2, kParts = 2 * kTilesAtOnce;

constexpr Picks picks_for(bool parts_words, bool columns_innermost, bool transposes) {
  Picks picks{};
  for (unsigned half = 0; half < 2; ++half) {
    for (unsigned word = 0; word < kWarpSize; ++word) {
      const unsigned from = 2 * (columns_innermost ? word % 4 * 8 + (word & 4) + word / 8 : word) + half;
      const unsigned to = parts_words ? half * kWarpSize + word : 2 * word + half;
      picks[to / kWarpSize][to % kWarpSize] = static_cast<uint16_t>(transposes ? from % 8 * 8 + from / 8 : from);
    }
  }
  return picks;
}

template <bool IsB, class Format>
[[WG_AVX512]] inline void prepare(Format& format, const uint32_t* words, bool transposes, __m512* planes) {
  static constexpr std::array kPicks = {picks_for(Format::kPartsWords, IsB, false),
                                        picks_for(Format::kPartsWords, IsB, true)};
  const Picks& picks = kPicks[transposes ? 1 : 0];
  format.to_planes(pick(words, picks, 0), pick(words, picks, 1), planes);
}

/// For each step along K and each four rows: each row's cell, in all lanes that hold that row.
template <class Format>
[[WG_AVX512]] inline void spread_rows(Format& format, const Context& context, const Product& product, const Row* a,
                                      __m512 (*rows)[4]) {
  const auto flips =
      __m512(_mm512_set1_epi32(static_cast<int>(Format::kBias | (product.negates ? Format::kSigns : 0))));
  for (size_t fragment = 0; fragment < 4; ++fragment) {
    __m512 planes[2 * Format::kPlanes];
    prepare<false>(format, context.row<uint32_t>(a[fragment]), product.transposes_a, planes);
#pragma GCC unroll 8
    for (size_t part = 0; part < 2 * Format::kPlanes; ++part) {
      const size_t step = 4 * (fragment / 2 * Format::kPlanes + part / 2), group = 2 * (fragment % 2) + part % 2;
      const __m512 plane = _mm512_xor_ps(planes[part], flips);
      Wide::shuffle<0x00>(rows[step][group], plane);
      Wide::shuffle<0x55>(rows[step + 1][group], plane);
      Wide::shuffle<0xaa>(rows[step + 2][group], plane);
      Wide::shuffle<0xff>(rows[step + 3][group], plane);
    }
  }
}

template <class Format>
[[gnu::flatten, gnu::noinline, WG_AVX512]] const Instr* run(Context& context, const Instr* instr) {
  constexpr size_t kSteps = 8 * Format::kPlanes;
  const Product product = product_of(instr);
  const Row* const sources = instr->sources().data();
  const __mmask16 adds = has_lane(context.predicate(sources[0]), first_lane(context.active)) ? Wide::kAll : 0;
  const Row* const b = sources + 1 + 4;
  Format format;
  __m512 rows[kSteps][4];
  spread_rows(format, context, product, sources + 1, rows);
  // All of B comes first, so that no load below has to wait for its store.
  __m512 columns[kMostFragments][2 * Format::kPlanes];
  for (size_t fragment = 0; fragment < size_t{2} * product.tiles; ++fragment)
    prepare<true>(format, context.row<uint32_t>(b[fragment]), product.transposes_b, columns[fragment]);
  if (format.declines()) return run<Halves<true>>(context, instr);

  for (size_t tile = 0; tile < product.tiles; tile += kTilesAtOnce) {
    __m512 sums[kParts][4] = {};  // by tile, then even or odd columns, then four rows
    __m512 excess[kParts] = {};   // that the bias brings
    const auto* quads = reinterpret_cast<const float*>(columns[2 * tile]);
#pragma GCC unroll 4
    for (size_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 4
      for (size_t part = 0; part < kParts; ++part) {
        __m512 quad;
        Wide::repeat_quad(quad, quads + part / 2 * 8 * kSteps + 8 * step + part % 2 * 4);
#pragma GCC unroll 4
        for (size_t group = 0; group < 4; ++group) Format::add_product(sums[part][group], rows[step][group], quad);
        if constexpr (Format::kBias != 0)
          Format::add_product(excess[part], __m512(_mm512_set1_epi32(static_cast<int>(Format::kBias))), quad);
      }
    }
#pragma GCC unroll 8
    for (size_t result = 0; result < 2 * kParts; ++result) {
      const size_t part = result / 4 * 2 + result % 2;
      auto* d = reinterpret_cast<float*>(context.bases[0] + instr->rows[4 * tile + result].offset());
#pragma GCC unroll 2
      for (size_t half = 0; half < 2; ++half) {
        __m512 sum = sums[part][result / 2 % 2 * 2 + half];
        if constexpr (Format::kBias != 0) sum = __m512(_mm512_sub_epi32(__m512i(sum), __m512i(excess[part])));
        _mm512_store_ps(d + 16 * half, Format::total(product, sum, _mm512_maskz_load_ps(adds, d + 16 * half)));
      }
    }
  }
  return instr + 1;
}

}  // namespace
}  // namespace wide

Handler wide_product_handler(const Product& product) {
  using namespace wide;
  if (simd_level() != Simd::kAvx512 || product.d == Type::kF16 || product.sparse || product.tiles % kTilesAtOnce != 0)
    return nullptr;
  if (product.b == Type::kS8 && __builtin_cpu_supports("avx512vnni"))
    return product.a == Type::kS8 ? &run<Bytes<true>> : &run<Bytes<false>>;
  if (product.a != product.b) return nullptr;
  switch (product.a) {
    case Type::kF16:
      return &run<Halves<false>>;
    case Type::kBf16:
      // Intel's instruction is slower than the two FMAs that it stands for.
      return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd") ? &run<Bf16Pairs> : &run<Halves<true>>;
    case Type::kTf32:
      return &run<Widened<32, tf32_to_float>>;
    case Type::kE4m3:
      return &run<Widened<8, e4m3_to_float>>;
    case Type::kE5m2:
      return &run<Widened<8, e5m2_to_float>>;
    default:
      return nullptr;
  }
}

}  // namespace wg::engine::matrix
