// PTX ISA, "Half Precision Floating Point Instructions", for f16, bf16 and their pairs.
//
// Each is computed in f32 and narrowed. For a sum or a product, f32 has enough bits that rounding twice changes
// nothing.
#include "engine/isa/arithmetic/arithmetic.h"
#include "engine/isa/extremes.h"
#include "engine/isa/small_floats.h"

namespace wg::engine::arithmetic {
namespace {

bool is_16_bit(const Decoder& decoder) {
  return !decoder.has("f32") &&
         (decoder.has("f16") || decoder.has("f16x2") || decoder.has("bf16") || decoder.has("bf16x2"));
}

struct Shape {
  Type type;
  bool bf16, pair;
  Flow flow;
};

Shape take_shape(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kF16, Type::kF16x2, Type::kBf16, Type::kBf16x2});
  const bool pair = ptx::bits_of(type) == 32;
  return {type, type == Type::kBf16 || type == Type::kBf16x2, pair, pair ? kMixHalves : kMix};
}

float add(float a, float b) { return a + b; }
float subtract(float a, float b) { return a - b; }
float multiply(float a, float b) { return a * b; }

/// a * b + c with its last bit set if it is inexact, so that narrowing it rounds as if once.
template <class Format>
float fused(float a, float b, float c) {
  // The product is exact: f32 has the bits for it, but for bf16 not the range.
  using Exact = std::conditional_t<std::is_same_v<Format, Half>, float, double>;
  const Exact product = Exact{a} * b, sum = product + c;
  const Exact from_c = sum - product;
  const auto nearest = static_cast<float>(sum);
  const Exact error = ((product - (sum - from_c)) + (c - from_c)) + (sum - nearest);
  const Exact outward = sum < 0 ? -error : error;
  const u32 bits = float_bits(nearest);
  return bits_float(outward < 0 ? (bits - 1) | 1 : outward > 0 ? bits | 1 : bits);
}

constexpr u32 kFlush = 1, kSaturate = 2, kRelu = 4, kOutOfBounds = 8;
/// What a tensor copy fills in beyond a tensor's edge, when its map asks for NaN.
constexpr u32 kOutOfBoundsNan = 0x7ff7;

template <class Format, auto Op, class... Bits>
struct HalfForms {
  static u32 one(Bits... operands) { return Format::narrow(Op(Format::widen(operands)...)); }

  static u32 one_with(u32 options, Bits... operands) {
    const auto flushed = [=](u32 bits) { return (options & kFlush) != 0 ? flush_half<Format>(bits) : bits; };
    const std::array<u32, sizeof...(Bits)> all = {operands...};
    if ((options & kOutOfBounds) != 0 &&
        ((all[0] & 0x7fff) == kOutOfBoundsNan || (all[1] & 0x7fff) == kOutOfBoundsNan)) {
      return 0;
    }
    const float exact = Op(Format::widen(flushed(operands))...);
    // As in f32, a result is too small if it is so when rounded to the precision of normal numbers.
    const bool tiny = (options & kFlush) != 0 && (Half::narrow(2 * exact) & 0x7fff) < 0x800;
    const u32 result = Format::narrow(exact) & (tiny ? 0x8000 : 0xffff);
    if ((options & (kSaturate | kRelu)) != 0 && (result & 0x8000) != 0) return 0;
    if ((options & kSaturate) != 0) return result == kHalfNan ? 0 : lesser(result, Format::kOne);
    return result;
  }

  static u32 two_with(Bits... operands, Imm imm) {
    const auto options = static_cast<u32>(imm.bits);
    return one_with(options, operands...) | one_with(options, (operands >> 16)...) << 16;
  }

  static Handler pick(bool pair, u32 options) {
    if (options != 0) return scalar<two_with, Format::kInfinity>();
    return pair ? simd<on_halves<one, Bits...>, Format::kInfinity>() : simd<one, Format::kInfinity>();
  }
};

template <auto OnHalf, auto OnBf16, class... Bits>
void decode_rounded(Decoder& decoder) {
  const Shape shape = take_shape(decoder);
  if (!decoder.take("rn")) declare_if_fusable(decoder);
  u32 options = 0;
  if (!shape.bf16 && decoder.take("ftz")) options |= kFlush;
  if (!shape.bf16 && decoder.take("sat")) options |= kSaturate;
  if (sizeof...(Bits) == 3 && decoder.take("relu")) options |= kRelu;
  if (sizeof...(Bits) == 3 && decoder.take("oob")) options |= kOutOfBounds;
  const Handler handler = shape.bf16 ? HalfForms<Bf16, OnBf16, Bits...>::pick(shape.pair, options)
                                     : HalfForms<Half, OnHalf, Bits...>::pick(shape.pair, options);
  emit_uniform(decoder, handler, shape.flow, shape.type, sizeof...(Bits), options);
}

struct SignChange {
  u16 infinity, kept_if_subnormal, kept, flipped;
};

u32 change_signs(u32 a, Imm imm) {
  const auto change = unpack<SignChange>(imm);
  const auto one = [=](u32 bits) {
    const u32 flushed = (bits & change.infinity) == 0 ? bits & change.kept_if_subnormal : bits;
    return (bits & 0x7fff) > change.infinity ? kHalfNan : (flushed & change.kept) ^ change.flipped;
  };
  return one(a) | one(a >> 16) << 16;
}

void decode_half_neg_abs(Decoder& decoder) {
  const Shape shape = take_shape(decoder);
  SignChange change = {Half::kInfinity, 0xffff, 0xffff, 0};
  if (shape.bf16) change.infinity = Bf16::kInfinity;
  if (!shape.bf16 && decoder.take("ftz")) change.kept_if_subnormal = 0x8000;
  if (decoder.opcode() == "neg") {
    change.flipped = 0x8000;
  } else {
    change.kept = 0x7fff;
  }
  emit_uniform(decoder, simd<change_signs>(), shape.flow, shape.type, 1, pack(change));
}

template <bool Max, class Format>
u32 extremes(u32 a, u32 b, Imm options) {
  const auto one = [=](u32 x, u32 y) {
    return extreme_with<Max, 0x8000, Format::kInfinity>(x, y, static_cast<u32>(options.bits));
  };
  return one(a, b) | one(a >> 16, b >> 16) << 16;
}

template <bool Max>
void decode_half_min_max(Decoder& decoder) {
  const Shape shape = take_shape(decoder);
  emit_uniform(decoder, shape.bf16 ? simd<extremes<Max, Bf16>>() : simd<extremes<Max, Half>>(), shape.flow, shape.type,
               2, take_extreme_options(decoder));
}

}  // namespace

void add_half(InstructionTable& table) {
  table.add("add", decode_rounded<add, add, u32, u32>, is_16_bit);
  table.add("sub", decode_rounded<subtract, subtract, u32, u32>, is_16_bit);
  table.add("mul", decode_rounded<multiply, multiply, u32, u32>, is_16_bit);
  table.add("fma", decode_rounded<fused<Half>, fused<Bf16>, u32, u32, u32>, is_16_bit);
  table.add({"neg", "abs"}, decode_half_neg_abs, is_16_bit);
  table.add("min", decode_half_min_max<false>, is_16_bit);
  table.add("max", decode_half_min_max<true>, is_16_bit);
}

}  // namespace wg::engine::arithmetic
