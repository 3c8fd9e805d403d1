// PTX ISA, "Floating Point Instructions": the ones whose results IEEE 754 or the manual fixes.
//
// The host's operations give the same results as the GPU's, but for NaN: f32 has only one, while f64 keeps payloads.
#include <immintrin.h>

#include <cmath>

#include "engine/isa/arithmetic/arithmetic.h"
#include "engine/isa/arithmetic/rounding.h"
#include "engine/isa/extremes.h"
#include "engine/isa/small_floats.h"
#include "engine/isa/word_pairs.h"

namespace wg::engine::arithmetic {
namespace {

bool is_f32_or_f64(const Decoder& decoder) {
  return (decoder.has("f32") || decoder.has("f32x2") || decoder.has("f64")) && !decoder.has("approx") &&
         !decoder.has("full");
}

Type take_float_type(Decoder& decoder) { return take_type_among(decoder, {Type::kF32, Type::kF64}); }

/// Of several f64 NaN operands, an H100 passes on b, then c, then a; but a for a division. The host's choice depends
/// on the order that the compiler picks, so the operand that must lose is replaced.
template <class T>
T unless_nan(T value, T winner) {
  return std::is_same_v<T, double> && std::isnan(winner) ? winner : value;
}

constexpr auto kAdd = [](auto a, auto b) { return unless_nan(a, b) + b; };
constexpr auto kSubtract = [](auto a, auto b) { return unless_nan(a, b) - b; };
constexpr auto kMultiply = [](auto a, auto b) { return unless_nan(a, b) * b; };
constexpr auto kDivide = [](auto a, auto b) { return a / b; };
constexpr auto kFused = [](auto a, auto b, auto c) {
  return std::fma(unless_nan(unless_nan(a, c), b), b, unless_nan(c, b));
};
constexpr auto kReciprocal = [](auto a) { return 1 / a; };
constexpr auto kRoot = [](auto a) { return std::sqrt(a); };
constexpr auto kNegate = [](auto a) { return std::isnan(a) ? a + a : -a; };
constexpr auto kAbsolute = [](auto a) { return std::isnan(a) ? a + a : std::abs(a); };

/// What .ftz makes of a result. One that rounds up to the smallest normal number is flushed too, unless it would with
/// the precision that normal numbers have. Twice the result is such a number. Small sums and roots are never in doubt.
template <class Op, class... Floats>
float flush_result(Floats... operands) {
  const std::array<float, sizeof...(Floats)> x = {operands...};
  const float result = Op{}(operands...);
  float twice = 0;
  if constexpr (std::is_same_v<const Op, decltype(kMultiply)> || std::is_same_v<const Op, decltype(kDivide)>) {
    twice = Op{}(2 * x[0], x[1]);
  } else if constexpr (std::is_same_v<const Op, decltype(kFused)>) {
    twice = Op{}(2 * x[0], x[1], 2 * x[2]);
  } else if constexpr (std::is_same_v<const Op, decltype(kReciprocal)>) {
    twice = 2 / x[0];
  } else {
    return flush(result);
  }
  return std::abs(twice) < 2 * std::numeric_limits<float>::min() ? std::copysign(0.0F, result) : result;
}

template <class T, size_t>
using Repeat = T;

template <class Op, class Indices>
struct Forms;

template <class Op, size_t... I>
struct Forms<Op, std::index_sequence<I...>> {
  static float f32(Repeat<float, I>... operands) { return canonical(Op{}(operands...)); }
  static float f32_flushed(Repeat<float, I>... operands) { return canonical(flush_result<Op>(flush(operands)...)); }
  static double f64(Repeat<double, I>... operands) { return Op{}(operands...); }

  static Handler pick(Decoder& decoder, Type type) {
    if (type == Type::kF64) return simd<f64>();
    return decoder.take("ftz") ? simd<f32_flushed>() : simd<f32>();
  }
};

/// `imm` is the handler that rounds to nearest.
template <Rounding Mode>
const Instr* with_rounding(Context& context, const Instr* instr) {
  return run_rounding(Mode, instr->as<Handler>(), context, instr);
}

/// Every expf has an fma.rm, and changing the host's mode takes several times as long as this.
template <Rounding Mode>
[[gnu::flatten, WG_AVX512]] const Instr* fused_avx512(Context& context, const Instr* instr) {
  for (unsigned lane = 0; lane < kWarpSize; lane += 16) {
    const __m512 result = _mm512_fmadd_round_ps(_mm512_loadu_ps(context.row<float>(instr->op[1]) + lane),
                                                _mm512_loadu_ps(context.row<float>(instr->op[2]) + lane),
                                                _mm512_loadu_ps(context.row<float>(instr->op[3]) + lane),
                                                static_cast<int>(Mode) | _MM_FROUND_NO_EXC);
    const __m512 nan = _mm512_set1_ps(bits_float(kFloatNan));
    const __m512 tidied = _mm512_mask_mov_ps(result, _mm512_cmp_ps_mask(result, result, _CMP_UNORD_Q), nan);
    float* to = context.row<float>(instr->op[0]) + lane;
    _mm512_storeu_ps(to,
                     _mm512_mask_mov_ps(_mm512_loadu_ps(to), static_cast<__mmask16>(context.active >> lane), tidied));
  }
  return instr + 1;
}

/// One f32 or f64 operation in the statement's rounding mode.
struct Rounded {
  Handler handler, nearest;

  void add_to(Chain& chain, Type type) const { chain.then(handler, kMix, width_of(type), std::bit_cast<u64>(nearest)); }
};

Rounded take_rounded(Decoder& decoder, Handler nearest, bool is_plain_fma) {
  const std::optional<Rounding> named = take_rounding(decoder);
  if (!named) declare_if_fusable(decoder);
  std::array<Handler, 4> by_mode = {nearest, with_rounding<Rounding::kDown>, with_rounding<Rounding::kUp>,
                                    with_rounding<Rounding::kZero>};
  if (is_plain_fma && simd_level() == Simd::kAvx512) {
    by_mode = {nearest, fused_avx512<Rounding::kDown>, fused_avx512<Rounding::kUp>, fused_avx512<Rounding::kZero>};
  }
  return {by_mode[static_cast<size_t>(named.value_or(Rounding::kNearest))], nearest};
}

/// An .f32x2 instruction is an f32 operation for each word. passes/float_pairs.h drops most of the splits and joins.
void emit_on_pairs(Decoder& decoder, const Rounded& rounded, size_t sources) {
  const auto new_words = [&] { return WordPair{decoder.temporary(Width::k32), decoder.temporary(Width::k32)}; };
  std::array<Regs, 2> operands;
  for (size_t at = 1; at <= sources; ++at) {
    const WordPair words = new_words();
    emit_split(decoder.builder(), words, decoder.source(at, Type::kB64)).detail.set_types(Type::kF32, Type::kF32x2);
    for (size_t half = 0; half < 2; ++half) operands[half].push_back(words[half]);
  }
  const WordPair results = new_words();
  for (size_t half = 0; half < 2; ++half) {
    Chain chain(decoder, Type::kF32, operands[half]);
    rounded.add_to(chain, Type::kF32);
    chain.finish(Type::kF32, results[half]);
  }
  emit_join(decoder.builder(), decoder.result(0, Type::kB64), results).detail.set_types(Type::kF32x2, Type::kF32);
}

/// With a second type, as in add.f32.f16, all sources but the last have that type and are widened first.
Regs take_mixed_sources(Decoder& decoder, Type type, size_t count) {
  const bool may_mix = type == Type::kF32 && decoder.opcode() != "mul" && decoder.opcode() != "mad";
  const std::optional<unsigned> mixed = may_mix ? decoder.take_one_of({"f16", "bf16"}) : std::nullopt;
  const Type narrow = mixed == 0U ? Type::kF16 : Type::kBf16;
  Regs sources;
  for (size_t at = 1; at <= count; ++at) {
    sources.push_back(mixed && at < count ? emit_widening(decoder, decoder.source(at, narrow), narrow)
                                          : decoder.source(at, type));
  }
  return sources;
}

/// A sum, a difference or a product may also saturate, take pairs, or mix its precisions.
template <const auto& Op, size_t Sources, bool IsSumOrProduct>
void decode_rounded(Decoder& decoder) {
  const Type type =
      IsSumOrProduct ? take_type_among(decoder, {Type::kF32, Type::kF32x2, Type::kF64}) : take_float_type(decoder);
  expect_operands(decoder, Sources + 1);
  const bool is_plain_fma = Sources == 3 && type != Type::kF64 && !decoder.has("ftz");
  const Handler nearest = Forms<std::decay_t<decltype(Op)>, std::make_index_sequence<Sources>>::pick(decoder, type);
  const Rounded rounded = take_rounded(decoder, nearest, is_plain_fma);
  if (type == Type::kF32x2) return emit_on_pairs(decoder, rounded, Sources);
  Chain chain =
      IsSumOrProduct ? Chain(decoder, type, take_mixed_sources(decoder, type, Sources)) : Chain(decoder, type, Sources);
  rounded.add_to(chain, type);
  if (IsSumOrProduct && type == Type::kF32 && decoder.take("sat")) chain.then(saturate_f32(), kMix, Width::k32);
  chain.finish(type);
}

template <const auto& Op>
void decode_sign_change(Decoder& decoder) {
  const Type type = take_float_type(decoder);
  emit_uniform(decoder, Forms<std::decay_t<decltype(Op)>, std::index_sequence<0>>::pick(decoder, type), kMix, type, 1);
}

template <class T>
T copy_sign(T from, T to) {
  constexpr T kSign = T{1} << (kBits<T> - 1);
  return (from & kSign) | (to & ~kSign);
}

void decode_copysign(Decoder& decoder) {
  const Type type = take_float_type(decoder);
  emit_uniform(decoder, for_cell(type, []<class T>() { return simd<copy_sign<T>>(); }), kMove, type, 2);
}

template <bool Max>
double extreme_f64(double a, double b) {
  const double result = extreme<Max>(a, b);
  return std::isnan(result) ? b + b : result;
}
template <bool Max>
u32 extreme_f32(u32 a, u32 b) {
  return float_bits(canonical(extreme<Max>(bits_float(a), bits_float(b))));
}
template <bool Max>
u32 extreme_f32_with(u32 a, u32 b, Imm options) {
  return extreme_with<Max, kFloatSign, kFloatInfinity>(a, b, static_cast<u32>(options.bits));
}

template <bool Max>
u32 extreme_of_three(u32 a, u32 b, u32 c) {
  return extreme_f32<Max>(float_bits(extreme<Max>(bits_float(a), bits_float(b))), c);
}
template <bool Max>
u32 extreme_of_three_with(u32 a, u32 b, u32 c, Imm options) {
  return extreme_f32_with<Max>(extreme_f32_with<Max>(a, b, options), c, options);
}

template <bool Max>
void decode_float_min_max(Decoder& decoder) {
  const Type type = take_float_type(decoder);
  if (type == Type::kF64) {
    emit_uniform(decoder, simd<extreme_f64<Max>>(), kMix, type, 2);
    return;
  }
  const bool has_three = decoder.operand_count() == 4;
  const u32 options = take_extreme_options(decoder, has_three);
  if (has_three) {
    emit_uniform(decoder, options == 0 ? simd<extreme_of_three<Max>>() : simd<extreme_of_three_with<Max>>(), kMix, type,
                 3, options);
    return;
  }
  emit_uniform(decoder, options == 0 ? simd<extreme_f32<Max>>() : simd<extreme_f32_with<Max>>(), kMix, type, 2,
               options);
}

constexpr u32 kNormal = 1, kSubnormal = 2, kInfinite = 4, kNan = 8;

template <class T>
bool in_classes(T a, Imm classes) {
  const int kind = std::fpclassify(a);
  const u32 bit = kind == FP_NAN ? kNan : kind == FP_INFINITE ? kInfinite : kind == FP_SUBNORMAL ? kSubnormal : kNormal;
  return (classes.bits & bit) != 0;
}

void decode_testp(Decoder& decoder) {
  constexpr std::array<u32, 6> kClasses = {
      kNormal | kSubnormal, kInfinite, kNormal | kSubnormal | kInfinite, kNan, kNormal, kSubnormal};
  const auto test = decoder.take_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  if (!test) decoder.reject("it names no property");
  const Type type = take_float_type(decoder);
  emit(decoder, type == Type::kF32 ? scalar<in_classes<float>>() : scalar<in_classes<double>>(), kMix,
       {Type::kPred, type}, kClasses[*test]);
}

float saturate(float a) { return a > 0 ? lesser(a, 1.0F) : 0.0F; }

}  // namespace

Handler saturate_f32() { return simd<saturate>(); }

void add_floating(InstructionTable& table) {
  table.add("add", decode_rounded<kAdd, 2, true>, is_f32_or_f64);
  table.add("sub", decode_rounded<kSubtract, 2, true>, is_f32_or_f64);
  table.add("mul", decode_rounded<kMultiply, 2, true>, is_f32_or_f64);
  table.add({"fma", "mad"}, decode_rounded<kFused, 3, true>, is_f32_or_f64);
  table.add("div", decode_rounded<kDivide, 2, false>, is_f32_or_f64);
  table.add("rcp", decode_rounded<kReciprocal, 1, false>, is_f32_or_f64);
  table.add("sqrt", decode_rounded<kRoot, 1, false>, is_f32_or_f64);
  table.add("neg", decode_sign_change<kNegate>, is_f32_or_f64);
  table.add("abs", decode_sign_change<kAbsolute>, is_f32_or_f64);
  table.add("min", decode_float_min_max<false>, is_f32_or_f64);
  table.add("max", decode_float_min_max<true>, is_f32_or_f64);
  table.add("copysign", decode_copysign);
  table.add("testp", decode_testp);
}

}  // namespace wg::engine::arithmetic
