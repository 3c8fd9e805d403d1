// Volta's mma.m8n8k4 on f16. Lanes 4q to 4q + 3 and the four 16 above them form quad pair q, with a product of its own.
#include "engine/isa/matrix/matrix.h"
#include "engine/isa/matrix/vectors.h"

namespace wg::engine::matrix {
namespace {

struct Form {
  bool a_by_columns, b_by_rows, c_is_half, d_is_half;
};

using Lanes = std::array<float, kWarpSize>;
using Four = std::array<Lanes, 4>;
using Eight = std::array<Lanes, 8>;

/// Exchanges the index of a value with its lane's place among four.
void transpose_quads(Four& values) {
  for (unsigned lane = 0; lane < kWarpSize; lane += 4) {
    __m128 r0 = _mm_load_ps(&values[0][lane]), r1 = _mm_load_ps(&values[1][lane]);
    __m128 r2 = _mm_load_ps(&values[2][lane]), r3 = _mm_load_ps(&values[3][lane]);
    _MM_TRANSPOSE4_PS(r0, r1, r2, r3);
    _mm_store_ps(&values[0][lane], r0);
    _mm_store_ps(&values[1][lane], r1);
    _mm_store_ps(&values[2][lane], r2);
    _mm_store_ps(&values[3][lane], r3);
  }
}

/// Between the accumulators' two layouts. With f16, a lane has a row and the index is the column. With f32, bit 1 of
/// the index and bit 1 of the lane have changed places.
void change_layout(Eight& values) {
  for (const unsigned i : {0, 1, 4, 5}) {
    for (unsigned lane = 0; lane < kWarpSize; lane += 4) {
      const __m128 first = _mm_load_ps(&values[i][lane]), second = _mm_load_ps(&values[i + 2][lane]);
      _mm_store_ps(&values[i][lane], _mm_movelh_ps(first, second));
      _mm_store_ps(&values[i + 2][lane], _mm_movehl_ps(second, first));
    }
  }
}

/// In the layout of f32. `a` and `b` are indexed by k, then by the lane that holds the row or the column.
template <Simd Level>
void sum_products(const Four& a, const Four& b, Eight& sums) {
  using V = Vectors<Level>;
  using Floats = typename V::Floats;
  for (size_t lane = 0; lane < kWarpSize; lane += sizeof(Floats) / sizeof(float)) {
    for (size_t side = 0; side < 2; ++side) {
      Floats upper_even = {}, upper_odd = {}, lower_even = {}, lower_odd = {}, upper, lower, even, odd;
      for (size_t k = 0; k < 4; ++k) {
        const auto& rows = reinterpret_cast<const Floats&>(a[k][lane]);
        const auto& columns = reinterpret_cast<const Floats&>(b[k][16 * side + lane % 16]);
        V::template shuffle<0b01'00'01'00>(upper, rows);
        V::template shuffle<0b11'10'11'10>(lower, rows);
        V::template shuffle<0b10'10'00'00>(even, columns);
        V::template shuffle<0b11'11'01'01>(odd, columns);
        V::add_product(upper_even, upper, even);
        V::add_product(upper_odd, upper, odd);
        V::add_product(lower_even, lower, even);
        V::add_product(lower_odd, lower, odd);
      }
      reinterpret_cast<Floats&>(sums[4 * side][lane]) += upper_even;
      reinterpret_cast<Floats&>(sums[4 * side + 1][lane]) += upper_odd;
      reinterpret_cast<Floats&>(sums[4 * side + 2][lane]) += lower_even;
      reinterpret_cast<Floats&>(sums[4 * side + 3][lane]) += lower_odd;
    }
  }
}

template <bool Shadows>
struct QuadPairs {
  template <Simd Level>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto form = unpack<Form>(Imm{instr->imm});
    const auto source = [&](size_t i) { return context.row<uint32_t>(instr->sources()[i]); };
    alignas(64) Four a, b;
    alignas(64) Eight sums;
    for (size_t i = 0; i < 2; ++i) {
      widen<Level>(source(i), a[2 * i], a[2 * i + 1]);
      widen<Level>(source(2 + i), b[2 * i], b[2 * i + 1]);
    }
    if (form.a_by_columns) transpose_quads(a);
    if (form.b_by_rows) transpose_quads(b);
    if (form.c_is_half) {
      for (size_t i = 0; i < 4; ++i) widen<Level>(source(4 + i), sums[2 * i], sums[2 * i + 1]);
      change_layout(sums);
    }
    for (size_t i = 0; i < 8 && !form.c_is_half; ++i) {
      const uint32_t* c = source(4 + i);
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        sums[i][lane] = Shadows ? shadow_value(c[lane]) : bits_float(c[lane]);
    }
    sum_products<Level>(a, b, sums);
    if (form.d_is_half) change_layout(sums);
    for (size_t i = 0; i < instr->result_count; ++i) {
      alignas(64) Fragment words;
      if (form.d_is_half) {
        for (unsigned lane = 0; lane < kWarpSize; ++lane)
          words[lane] = to_half(sums[2 * i][lane]) | to_half(sums[2 * i + 1][lane]) << 16;
      } else {
        for (unsigned lane = 0; lane < kWarpSize; ++lane) words[lane] = to_word(sums[i][lane]);
      }
      write_row(context.row<uint32_t>(instr->rows[i]), words.data(), context.active);
    }
    return instr + 1;
  }

  template <Simd Level>
  static void widen(const uint32_t* words, Lanes& low, Lanes& high) {
    if constexpr (Shadows) {
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        low[lane] = shadow_value(words[lane] & 0xffff);
        high[lane] = shadow_value(words[lane] >> 16);
      }
    } else {
      Vectors<Level>::widen_halves(words, low.data(), high.data());
    }
  }
  static uint32_t to_half(float value) { return Shadows ? shadow_bits(value) & 0xffff : float_to_half(value); }
  static uint32_t to_word(float value) { return Shadows ? shadow_bits(value) : float_bits(canonical(value)); }
};

}  // namespace

void emit_quad_pair_products(Decoder& decoder, const Product& types, bool a_by_columns, bool b_by_columns) {
  for (const Type type : {types.c, types.d}) {
    if (types.b != Type::kF16 || (type != Type::kF16 && type != Type::kF32)) decoder.reject("its types");
  }
  const Form form = {a_by_columns, !b_by_columns, types.c == Type::kF16, types.d == Type::kF16};
  Regs sources = matrix_sources(decoder, 1, types.a, 2);
  for (const Reg reg : matrix_sources(decoder, 2, types.b, 2)) sources.push_back(reg);
  for (const Reg reg : matrix_sources(decoder, 3, types.c, form.c_is_half ? 4 : 8)) sources.push_back(reg);
  decoder.emit_collective(simd_handler<QuadPairs<false>>(), {Opcode::kMatrixProduct, effect::kInexact},
                          matrix_results(decoder, 0, types.d, form.d_is_half ? 4 : 8), sources, whole_warp(decoder),
                          pack(form));
  decoder.shadow(&QuadPairs<true>::run<Simd::kSse2>);
}

}  // namespace wg::engine::matrix
