// PTX ISA, "cvt", to and from pairs of numbers that take a byte or less.
//
// The first source, or the upper half of the only one, goes with the upper number. A 6-bit number has a byte to itself.
#include <cmath>

#include "engine/isa/arithmetic/arithmetic.h"
#include "engine/isa/small_floats.h"

namespace wg::engine::arithmetic {
namespace {

/// Where the two numbers lie: at 0 and at `stride`.
struct PairLayout {
  u32 stride, mask;

  static constexpr PairLayout of_bits(u32 bits) { return {bits == 4 ? 4U : 8U, low_bits<u32>(bits)}; }
};

// The shadows. `imm` cannot tell them the layout, since it is the operation's.

template <u32 Bits>
u32 floats_to_pair_shadow(u32 high, u32 low) {
  constexpr PairLayout kLayout = PairLayout::of_bits(Bits);
  return spoils(high, kLayout.mask << kLayout.stride) | spoils(low, kLayout.mask);
}
template <u32 Bits>
u32 halves_to_pair_shadow(u32 a) {
  return floats_to_pair_shadow<Bits>(a >> 16, a & 0xffff);
}
template <u32 Bits>
u32 pair_to_halves_shadow(u32 a) {
  constexpr PairLayout kLayout = PairLayout::of_bits(Bits);
  return spoils(a >> kLayout.stride & kLayout.mask, 0xffff0000) | spoils(a & kLayout.mask, 0xffff);
}

/// With .relu, `sign` is the sign bit of a result.
u32 rectified(u32 bits, Imm sign) { return (bits & static_cast<u32>(sign.bits)) != 0 ? 0 : bits; }

template <auto Narrow>
u32 narrow_rectified(float value, Imm sign) {
  return rectified(Narrow(value), sign);
}

/// The options of a conversion to a scale.
constexpr u32 kRoundsUp = 1, kStaysFinite = 2;

/// It takes the magnitude, and has no zero: all that is less than 2^-127 becomes that.
u32 float_to_scale(float value, Imm imm) {
  constexpr s32 kLeast = float_bits(0x1p-127F);
  const auto options = static_cast<u32>(imm.bits);
  const auto magnitude = static_cast<s32>(float_bits(value) & ~kFloatSign);
  const u32 bump = magnitude > kLeast ? (options & kRoundsUp) * 0x7fffff : 0;
  const u32 highest = (options & kStaysFinite) != 0 ? 0xfe : 0xff;
  return std::isnan(value) ? 0xff : lesser((static_cast<u32>(magnitude) + bump) >> 23, highest);
}

// s2f6 is a signed byte that counts 64ths.

u32 float_to_s2f6(float value) {
  return std::isnan(value) ? 127 : static_cast<u32>(std::lrint(clamped(64 * value, -128.0F, 127.0F))) & 0xff;
}
float s2f6_to_float(u32 byte) { return static_cast<float>(static_cast<int8_t>(byte)) / 64; }

template <u32 Bits, auto Narrow>
u32 floats_to_pair(float high, float low, Imm imm) {
  return Narrow(high, imm) << PairLayout::of_bits(Bits).stride | Narrow(low, imm);
}
template <u32 Bits, auto Narrow, class Format>
u32 halves_to_pair(u32 a, Imm imm) {
  return floats_to_pair<Bits, Narrow>(Format::widen(a >> 16), Format::widen(a), imm);
}
template <u32 Bits, auto Widen, class Format>
u32 pair_to_halves(u32 a, Imm sign) {
  const auto one = [=](u32 bits) { return rectified(Format::narrow(Widen(bits)), sign); };
  return one(a >> PairLayout::of_bits(Bits).stride) << 16 | one(a);
}

template <u32 Bits, auto Narrow>
void emit_to_pair(Decoder& decoder, Type from, Type to, u64 imm) {
  if (from == Type::kF32) {
    emit(decoder, simd<floats_to_pair<Bits, Narrow>>(), kMix, {to, from, from}, imm);
    decoder.shadow(scalar<floats_to_pair_shadow<Bits>>());
    return;
  }
  if (from != Type::kBf16x2 && (from != Type::kF16x2 || to == Type::kUe8m0x2)) decoder.reject();
  emit(decoder,
       from == Type::kF16x2 ? simd<halves_to_pair<Bits, Narrow, Half>>() : simd<halves_to_pair<Bits, Narrow, Bf16>>(),
       kMix, {to, from}, imm);
  decoder.shadow(scalar<halves_to_pair_shadow<Bits>>());
}

/// The statement's two scales, which follow its `sources`, as a new pair of bf16.
std::optional<Reg> take_scales(Decoder& decoder, size_t sources) {
  if (!decoder.take("scaled::n2::ue8m0")) return std::nullopt;
  const Reg scales = decoder.temporary(Width::k32);
  decoder
      .emit(simd<pair_to_halves<8, ue8m0_to_float, Bf16>>(), kMix, {scales},
            {decoder.source(sources + 1, Type::kUe8m0x2)})
      .detail.set_types(Type::kBf16x2, Type::kUe8m0x2);
  decoder.shadow(scalar<pair_to_halves_shadow<8>>());
  return scales;
}

/// With .satfinite, `step_back` is 1.
u32 scale_halves(u32 a, u32 scales, Imm step_back) {
  const auto one = [=](u32 value, u32 scale) {
    const u32 product = float_to_bf16(bf16_to_float(value) * bf16_to_float(scale));
    return product - ((product & 0x7fff) == Bf16::kInfinity ? static_cast<u32>(step_back.bits) : 0);
  };
  return one(a >> 16, scales >> 16) << 16 | one(a, scales);
}

/// Every such number is exact as a bf16, so scaling that rounds only once.
template <u32 Bits, auto Widen>
void emit_from_pair(Decoder& decoder, Type from, Type to) {
  if (to != Type::kBf16x2 && (to != Type::kF16x2 || from >= Type::kUe8m0x2)) decoder.reject();
  const bool is_scale = from == Type::kUe8m0x2, may_scale = to == Type::kBf16x2 && !is_scale;
  const bool finite = may_scale && decoder.take("satfinite");
  std::optional<Reg> scales = may_scale ? take_scales(decoder, 1) : std::nullopt;
  if (finite && !scales) scales = decoder.constant(Bf16::kOne * 0x10001, Width::k32);
  const Reg result = decoder.result(0, to), unscaled = scales ? decoder.temporary(Width::k32) : result;
  decoder
      .emit(to == Type::kF16x2 ? simd<pair_to_halves<Bits, Widen, Half>>() : simd<pair_to_halves<Bits, Widen, Bf16>>(),
            kMix, {unscaled}, {decoder.source(1, from)}, !is_scale && decoder.take("relu") ? 0x8000 : 0)
      .detail.set_types(to, from);
  decoder.shadow(scalar<pair_to_halves_shadow<Bits>>());
  if (!scales) return;
  decoder.emit(simd<scale_halves, Bf16::kInfinity>(), kMixHalves, {result}, {unscaled, *scales}, finite ? 1 : 0)
      .detail.set_types(to, to);
}

u32 floats_to_s2f6(float high, float low, u32 scales, Imm sign) {
  return floats_to_pair<8, narrow_rectified<float_to_s2f6>>(high / bf16_to_float(scales >> 16),
                                                            low / bf16_to_float(scales), sign);
}
u32 halves_to_s2f6(u32 a, u32 scales, Imm sign) {
  return floats_to_s2f6(bf16_to_float(a >> 16), bf16_to_float(a), scales, sign);
}
u32 floats_to_s2f6_shadow(u32 high, u32 low, u32 scales) {
  return floats_to_pair_shadow<8>(high, low) | halves_to_pair_shadow<8>(scales);
}
u32 halves_to_s2f6_shadow(u32 a, u32 scales) { return halves_to_pair_shadow<8>(a | scales); }

void emit_to_s2f6(Decoder& decoder, Type from, u64 sign) {
  const bool from_floats = from == Type::kF32;
  if (!from_floats && from != Type::kBf16x2) decoder.reject();
  Regs sources = {decoder.source(1, from)};
  if (from_floats) sources.push_back(decoder.source(2, from));
  sources.push_back(take_scales(decoder, sources.size()).value_or(decoder.constant(Bf16::kOne * 0x10001, Width::k32)));
  decoder
      .emit(from_floats ? scalar<floats_to_s2f6>() : scalar<halves_to_s2f6>(), kMix, {decoder.result(0, Type::kS2f6x2)},
            sources, sign)
      .detail.set_types(Type::kS2f6x2, from);
  decoder.shadow(from_floats ? scalar<floats_to_s2f6_shadow>() : scalar<halves_to_s2f6_shadow>());
}

/// Takes what every conversion to a signed format has, and gives the `imm` for narrow_rectified.
u64 take_rectifier(Decoder& decoder, u32 bits) {
  if (!decoder.take("satfinite")) decoder.reject("it needs .satfinite");
  return decoder.take("relu") ? u64{1} << (bits - 1) : 0;
}

template <u32 Bits, auto Narrow, auto Widen>
void decode_signed_pair(Decoder& decoder, Type from, Type to, bool narrows) {
  if (!narrows) return emit_from_pair<Bits, Widen>(decoder, from, to);
  emit_to_pair<Bits, narrow_rectified<Narrow>>(decoder, from, to, take_rectifier(decoder, Bits));
}

}  // namespace

void decode_narrow_cvt(Decoder& decoder, Type from, Type to) {
  if (to == Type::kUe8m0x2) {
    const std::optional<unsigned> up = decoder.take_one_of({"rz", "rp"});
    if (!up) decoder.reject("it needs .rz or .rp");
    const u32 options = (*up != 0 ? kRoundsUp : 0) | (decoder.take("satfinite") ? kStaysFinite : 0);
    return emit_to_pair<8, float_to_scale>(decoder, from, to, options);
  }
  if (!decoder.take("rn")) decoder.reject("it needs .rn");
  const bool narrows = ptx::bits_of(to) < 32;
  switch (narrows ? to : from) {
    case Type::kE4m3x2:
      return decode_signed_pair<8, float_to_e4m3, e4m3_to_float>(decoder, from, to, narrows);
    case Type::kE5m2x2:
      return decode_signed_pair<8, float_to_e5m2, e5m2_to_float>(decoder, from, to, narrows);
    case Type::kE3m2x2:
      return decode_signed_pair<6, float_to_e3m2, e3m2_to_float>(decoder, from, to, narrows);
    case Type::kE2m3x2:
      return decode_signed_pair<6, float_to_e2m3, e2m3_to_float>(decoder, from, to, narrows);
    case Type::kE2m1x2:
      return decode_signed_pair<4, float_to_e2m1, e2m1_to_float>(decoder, from, to, narrows);
    case Type::kUe8m0x2:
      return emit_from_pair<8, ue8m0_to_float>(decoder, from, to);
    case Type::kS2f6x2:
      return narrows ? emit_to_s2f6(decoder, from, take_rectifier(decoder, 8))
                     : emit_from_pair<8, s2f6_to_float>(decoder, from, to);
    default:
      decoder.reject();
  }
}

}  // namespace wg::engine::arithmetic
