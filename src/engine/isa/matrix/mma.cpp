// mma, mma.sp and wmma.mma: products whose operands are all in the registers of one warp.
//
// An operation's sources are the metadata if it is sparse, the selectors and the scales if it has any, and then A, B
// and C as Operands orders them.
#include <immintrin.h>

#include <algorithm>
#include <cmath>

#include "engine/isa/arithmetic/rounding.h"
#include "engine/isa/matrix/factors.h"
#include "engine/isa/matrix/matrix.h"
#include "engine/isa/values.h"

namespace wg::engine::matrix {
namespace {

void find_operands(const Context& context, const Instr* instr, const Product& product, Operands& operands) {
  const Row* source = instr->sources().data();
  if (product.sparse) read_metadata(context, source, operands);
  if (product.scales != 0) {
    // The selectors are taken to be the same in the whole warp.
    const auto selector = [&](size_t at) { return context.row<uint32_t>(source[at])[0]; };
    operands.a_scales = {context.row<uint32_t>(source[4]), selector(0), selector(1)};
    operands.b_scales = {context.row<uint32_t>(source[5]), selector(2), selector(3)};
    source += 6;
  }
  for (size_t i = 0; i < product.a_count(); ++i) operands.a[i] = context.row<uint32_t>(*source++);
  for (size_t i = 0; i < product.b_count(); ++i) operands.b[i] = context.row<uint32_t>(*source++);
  for (size_t i = 0; i < product.accumulator_count(product.c); ++i) operands.c[i] = context.row<uint32_t>(*source++);
  for (size_t i = 0; i < instr->result_count; ++i) operands.d[i] = context.row<uint32_t>(instr->rows[i]);
}

template <void (*Multiply)(const Product&, const Operands&)>
const Instr* on_registers(Context& context, const Instr* instr) {
  const Product product = product_of(instr);
  Operands operands;
  find_operands(context, instr, product, operands);
  Multiply(product, operands);
  return instr + 1;
}

/// The same for the usual shape, with its counts known.
const Instr* on_usual_registers(Context& context, const Instr* instr) {
  const Row* source = instr->sources().data();
  Operands operands;
  for (size_t i = 0; i < 4; ++i) {
    operands.a[i] = context.row<uint32_t>(source[i]);
    operands.c[i] = context.row<uint32_t>(source[6 + i]);
    operands.d[i] = context.row<uint32_t>(instr->rows[i]);
  }
  for (size_t i = 0; i < 2; ++i) operands.b[i] = context.row<uint32_t>(source[4 + i]);
  multiply(product_of(instr), operands);
  return instr + 1;
}

bool is_usual(const Product& product) {
  return !product.sparse && product.scales == 0 && product.a_count() == 4 && product.b_count() == 2 &&
         product.accumulator_count(product.c) == 4 && product.accumulator_count(product.d) == 4;
}

/// Each element is a chain of fused multiply-adds along K, which gives the GPU's very bits.
struct Doubles {
  template <Simd Level>
  static const Instr* run(Context& context, const Instr* instr) {
    const Product product = product_of(instr);
    const Row* a = instr->sources().data();
    const Row* b = a + product.a_count();
    const Row* c = b + product.b_count();
    if constexpr (Level == Simd::kAvx2) {
      sum_avx2(context, product.chunks, a, b, c, instr->results());
      return instr + 1;
    }
    for (size_t chunk = 0; chunk < product.chunks; ++chunk) {
      for (size_t i = 0; i < instr->result_count; ++i) {
        auto* d = context.row<double>(instr->rows[i]);
        constexpr auto kAdd = Level == Simd::kAvx512 ? add_chunk_avx512 : add_chunk;
        kAdd(context.row<double>(a[2 * chunk + i / 2]), context.row<double>(b[chunk]), i % 2,
             chunk == 0 ? context.row<double>(c[i]) : d, d);
      }
    }
    return instr + 1;
  }

  /// Four rows at a time, with their even and their odd columns, so that each element of A is loaded once.
  [[WG_AVX2]] static void sum_avx2(const Context& context, size_t chunks, const Row* a, const Row* b, const Row* c,
                                   std::span<const Row> d) {
    constexpr size_t kMostChunks = 4;
    __m256d columns[kMostChunks][4][2];  // by chunk, word, and even or odd
    for (size_t chunk = 0; chunk < chunks; ++chunk) {
#pragma GCC unroll 4
      for (size_t part = 0; part < 4; ++part) {
        const size_t odd = part / 2, word = part % 2 * 2;
        const double* from = context.row<double>(b[chunk]) + 4 * odd + word;
        const __m256d one = _mm256_loadu2_m128d(from + 16, from), other = _mm256_loadu2_m128d(from + 24, from + 8);
        columns[chunk][word][odd] = _mm256_unpacklo_pd(one, other);
        columns[chunk][word + 1][odd] = _mm256_unpackhi_pd(one, other);
      }
    }
    for (size_t group = 0; group < d.size(); ++group) {
      const size_t half = group / 2, first = group % 2 * 16;
      __m256d sums[8];
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i)
        sums[i] = _mm256_loadu_pd(context.row<double>(c[2 * half + i % 2]) + first + i / 2 * 4);
      for (size_t chunk = 0; chunk < chunks; ++chunk) {
        const double* rows = context.row<double>(a[2 * chunk + half]) + first;
#pragma GCC unroll 4
        for (size_t word = 0; word < 4; ++word) {
#pragma GCC unroll 8
          for (size_t i = 0; i < 8; ++i)
            sums[i] = _mm256_fmadd_pd(_mm256_set1_pd(rows[i / 2 * 4 + word]), columns[chunk][word][i % 2], sums[i]);
        }
      }
      const std::array to{context.row<double>(d[2 * half]), context.row<double>(d[2 * half + 1])};
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i) _mm256_storeu_pd(to[i % 2] + first + i / 2 * 4, sums[i]);
    }
  }

  [[WG_AVX512]] static void add_chunk_avx512(const double* a, const double* b, size_t odd, const double* c, double* d) {
    __m512d columns[4];
    for (size_t word = 0; word < 4; ++word) {
      const __m512i picks = _mm512_setr4_epi64(0, 8, 0, 8) + static_cast<int64_t>(4 * odd + word);
      columns[word] =
          _mm512_mask_blend_pd(0xcc, _mm512_permutex2var_pd(_mm512_loadu_pd(b), picks, _mm512_loadu_pd(b + 8)),
                               _mm512_permutex2var_pd(_mm512_loadu_pd(b + 16), picks, _mm512_loadu_pd(b + 24)));
    }
    for (size_t lane = 0; lane < kWarpSize; lane += 8) {
      const __m512d rows = _mm512_loadu_pd(a + lane);
      __m512d sums = _mm512_fmadd_pd(_mm512_maskz_permutex_pd(0xff, rows, 0x00), columns[0], _mm512_loadu_pd(c + lane));
      sums = _mm512_fmadd_pd(_mm512_maskz_permutex_pd(0xff, rows, 0x55), columns[1], sums);
      sums = _mm512_fmadd_pd(_mm512_maskz_permutex_pd(0xff, rows, 0xaa), columns[2], sums);
      _mm512_storeu_pd(d + lane, _mm512_fmadd_pd(_mm512_maskz_permutex_pd(0xff, rows, 0xff), columns[3], sums));
    }
  }

  /// Adds four steps along K to the even or the odd columns of 8 rows.
  static void add_chunk(const double* a, const double* b, size_t odd, const double* c, double* d) {
    using Quad = std::array<double, 4>;
    alignas(32) std::array<Quad, 4> columns;
#pragma GCC unroll 16
    for (size_t at = 0; at < 16; ++at) columns[at / 4][at % 4] = b[at % 4 * 8 + 4 * odd + at / 4];
    for (size_t row = 0; row < kWarpSize; row += 4) {
      const Quad words = {a[row], a[row + 1], a[row + 2], a[row + 3]};
      alignas(32) Quad sums;
#pragma GCC unroll 1
      for (size_t at = 0; at < 4; ++at) {
        const auto term = [&](size_t word, double sum) { return std::fma(words[word], columns[word][at], sum); };
        sums[at] = term(3, term(2, term(1, term(0, c[row + at]))));
      }
      for (size_t at = 0; at < 4; ++at) d[row + at] = sums[at];
    }
  }
};

const Instr* doubles_rounded(Context& context, const Instr* instr) {
  const auto mode = static_cast<arithmetic::Rounding>(product_of(instr).rounding);
  return arithmetic::run_rounding(mode, simd_handler<Doubles>(), context, instr);
}

const Instr* doubles_shadow(Context& context, const Instr* instr) {
  const Product product = product_of(instr);
  std::array<Fragment, 16> folded{};
  std::array<Fragment, 4> results{};
  size_t count = 0;
  const auto fold = [&] {
    const uint64_t* row = context.row<uint64_t>(instr->sources()[count]);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) folded[count][lane] = row[lane] != 0 ? 1 : 0;
    return folded[count++].data();
  };
  Operands operands;
  std::generate_n(operands.a.begin(), product.a_count(), fold);
  std::generate_n(operands.b.begin(), product.b_count(), fold);
  for (size_t i = 0; i < results.size(); ++i) {
    operands.c[i] = i < instr->result_count ? fold() : results[i].data();
    operands.d[i] = results[i].data();
  }
  multiply_shadows(product, operands);
  for (size_t i = 0; i < instr->result_count; ++i) {
    for (const unsigned lane : lanes_of(context.active)) {
      context.row<uint64_t>(instr->rows[i])[lane] = results[i][lane] != 0 ? ~uint64_t{0} : 0;
    }
  }
  return instr + 1;
}

struct Registers {
  Regs d, a, b, c;
};

/// A product of 8 rows runs as one of 16, with the same rows again below them and their results dropped.
void pad_to_16_rows(Decoder& decoder, Registers& regs) {
  regs.a.push_back(regs.a[0]);
  if (regs.d[0].width == Width::k64) return;
  for (size_t i = 0; i < 2; ++i) {
    regs.c.push_back(decoder.constant(0, Width::k32));
    regs.d.push_back(decoder.temporary(Width::k32));
  }
}

void emit_product(Decoder& decoder, const Product& product, const Registers& regs, Regs sources = {}) {
  for (const Regs* part : {&regs.a, &regs.b, &regs.c}) sources.insert(sources.end(), part->begin(), part->end());
  const bool doubles = product.a == Type::kF64;
  const Handler handler = !doubles                ? (is_usual(product) ? on_usual_registers : on_registers<multiply>)
                          : product.rounding == 0 ? simd_handler<Doubles>()
                                                  : doubles_rounded;
  const unsigned selectors = product.scales != 0 ? 0b1111 : 0;
  const Flow flow = {Flow::Rule::kCustom, static_cast<uint8_t>(product.sparse ? selectors << 2 | 1 : selectors)};
  // Results are written while sources are still being read, so one that is needed elsewhere goes by a temporary.
  Regs results = regs.d;
  for (size_t i = 0; i < results.size(); ++i) {
    const auto is_same = [&](Reg reg) { return !reg.constant && reg.id == regs.d[i].id; };
    const bool in_place = product.c == product.d && is_same(regs.c[i]);
    if (std::ranges::count_if(sources, is_same) > (in_place ? 1 : 0)) results[i] = decoder.temporary(results[i].width);
  }
  if (product.d != Type::kS32) decoder.declare(effect::kInexact);
  decoder.emit_collective(handler, {Opcode::kMatrixProduct, flow}, results, sources, whole_warp(decoder), pack(product))
      .detail.set_types(product.d, product.scales != 0 && !product.ue4m3_scales ? Type::kUe8m0 : product.a);
  decoder.shadow(doubles ? doubles_shadow : on_registers<multiply_shadows>);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].id != regs.d[i].id)
      emit_resize(decoder.builder(), regs.d[i], results[i], doubles ? Type::kB64 : Type::kB32);
  }
}

/// `a_count` and `b_count` are those of the statement.
Registers take_registers(Decoder& decoder, const Product& product, Shape shape, size_t a_count, size_t b_count) {
  const auto count = [&](Type type) { return shape.m * shape.n / (type == Type::kF16 ? 2 * kWarpSize : kWarpSize); };
  Registers regs = {matrix_results(decoder, 0, product.d, count(product.d)),
                    matrix_sources(decoder, 1, product.a, a_count), matrix_sources(decoder, 2, product.b, b_count),
                    matrix_sources(decoder, 3, product.c, count(product.c))};
  if (shape.m == 8 && shape.n == 8) {
    if (product.chunks != 1 || product.sparse || (product.d != Type::kS32 && product.d != Type::kF64)) {
      decoder.reject("its shape");
    }
    pad_to_16_rows(decoder, regs);
  }
  return regs;
}

/// Takes .kind and what goes with it, once the types of the four matrices have been taken.
void take_kind(Decoder& decoder, Product& product) {
  enum Kind : uint8_t { kF8f6f4, kMxf8f6f4, kMxf4, kMxf4nvf4 };
  const auto kind = decoder.take_one_of({"kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"});
  if (!kind) return;
  product.padded = *kind <= kMxf8f6f4;
  if (kind == kF8f6f4) return;
  if (!decoder.take("block_scale")) decoder.reject("it needs .block_scale");
  const std::optional<unsigned> named = decoder.take_one_of({"scale_vec::1X", "scale_vec::2X", "scale_vec::4X"});
  const unsigned usual = product.padded ? 1 : 2, scales = named ? 1U << *named : usual;
  product.ue4m3_scales = take_type_among(decoder, {Type::kUe8m0, Type::kUe4m3}) == Type::kUe4m3;
  const bool are_usual = scales == usual && !product.ue4m3_scales;
  if (kind == kMxf4nvf4 ? !named || (!are_usual && scales != 4) : !are_usual) decoder.reject("its scales");
  product.scales = scales;
}

/// Appends the selectors of the scales that start at operand `index`, and then the scales.
void take_scales(Decoder& decoder, size_t index, const Product& product, Regs& sources) {
  for (const size_t at : {index + 1, index + 3}) {
    const ptx::Operand& pair = decoder.operand(at);
    if (pair.kind != ptx::Operand::Kind::kVector || pair.items.size() != 2) decoder.reject("a selector must be a pair");
    const std::array<int64_t, 2> allowed_bits = {4 - product.scales, at == index + 1 ? 1 : 3};
    for (size_t i = 0; i < 2; ++i) {
      const ptx::Operand& selector = pair.items[i];
      if (selector.kind == ptx::Operand::Kind::kInteger && (selector.value & ~allowed_bits[i]) != 0)
        decoder.reject("the manual leaves the result undefined for this selector");
      sources.push_back(decoder.source(selector, Type::kU16));
    }
  }
  for (const size_t at : {index, index + 2}) sources.push_back(decoder.source(at, Type::kB32));
}

void decode_mma(Decoder& decoder) {
  const Shape shape = take_shape(decoder);
  const bool a_by_columns = take_layout(decoder);
  const bool b_by_columns = take_layout(decoder);
  Product product{};
  product.sparse = decoder.take_one_of({"sp", "sp::ordered_metadata"}).has_value();
  for (Type* type : {&product.d, &product.a, &product.b, &product.c}) *type = decoder.take_type();
  take_kind(decoder, product);
  const size_t before_scales = product.sparse ? 6 : 4;
  expect_operands(decoder, before_scales + (product.scales != 0 ? 4 : 0));
  if (shape == Shape{8, 8, 4} && product.a == Type::kF16 && !product.sparse && !product.padded && product.scales == 0) {
    emit_quad_pair_products(decoder, product, a_by_columns, b_by_columns);
    return;
  }
  if (shape.m > 16 || shape.n != 8) decoder.reject("its shape");
  if (a_by_columns || !b_by_columns) decoder.reject("it needs .row.col");
  product.blocks = product.tiles = 1;
  complete_product(decoder, product, shape.k);

  Regs leading = product.sparse ? take_metadata(decoder, 4, product) : Regs();
  if (product.scales != 0) take_scales(decoder, before_scales, product, leading);
  const size_t a_count = size_t{shape.m} / 8 * product.chunks;
  emit_product(decoder, product, take_registers(decoder, product, shape, a_count, product.b_count()), leading);
}

/// The manual leaves wmma's fragments open. These are the ones of sm_80 and sm_90, where it is built from mma.
void decode_wmma(Decoder& decoder) {
  decoder.skip({"mma"});
  const Shape shape = take_shape(decoder);
  // Loads bring either layout into the same fragments.
  take_layout(decoder);
  take_layout(decoder);
  Product product{};
  product.d = decoder.take_type();
  const Type second = decoder.take_type();
  const std::optional<Type> third = decoder.take_optional_type();
  product.a = third ? second : Type::kF16;
  product.b = third.value_or(Type::kF16);
  product.c = third ? decoder.take_type() : second;
  expect_operands(decoder, 4);
  if (shape.m * shape.n != 256 && shape.m * shape.n != 64) decoder.reject("its shape");
  complete_product(decoder, product, shape.k);
  if (product.a == Type::kF64 && shape.m * shape.n != 64) decoder.reject("its shape");

  // An f16 multiplicand always has eight registers, in which its fragments repeat.
  const size_t a_count = size_t{shape.m} / 8 * product.chunks, b_count = size_t{shape.n} / 8 * product.chunks;
  const bool repeats = product.a == Type::kF16;
  Registers regs = take_registers(decoder, product, shape, repeats ? 8 : a_count, repeats ? 8 : b_count);
  // 8 x 32 is computed as its transpose.
  if (shape.n == 32) {
    std::swap(regs.a, regs.b);
    std::swap(product.a, product.b);
  }
  product.blocks = shape.m == 32 || shape.n == 32 ? 2 : 1;
  product.tiles = shape.m == 16 ? 2 : 1;
  regs.a.resize(product.a_count());
  regs.b.resize(product.b_count());
  emit_product(decoder, product, regs);
}

}  // namespace

bool has_finite_factors(const Context& context, const Instr& mma) {
  const Product product = product_of(&mma);
  Operands operands;
  find_operands(context, &mma, product, operands);
  return has_finite_factors(product, operands);
}

void add_mma(InstructionTable& table) {
  table.add("mma", decode_mma);
  table.add("wmma", decode_wmma, [](const Decoder& decoder) { return decoder.has("mma"); });
}

}  // namespace wg::engine::matrix
