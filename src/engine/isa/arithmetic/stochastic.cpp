// PTX ISA, "cvt" with .rs: random bits are added just below the result's last place, and the sum is truncated.
//
// In the forms with four numbers, two share 16 random bits. The manual's text does not say how. FlashInfer and
// TIRx-harness both report from a B200 that the second takes them as they are, and the first in reverse order.
#include <cmath>

#include "engine/isa/arithmetic/arithmetic.h"
#include "engine/isa/arithmetic/rounding.h"
#include "engine/isa/small_floats.h"

namespace wg::engine::arithmetic {
namespace {

struct Dithering {
  FloatFormat format;
  u16 highest, nan;  // encodings without a sign
  bool relu;

  /// How far apart the numbers lie in the result.
  u32 stride() const { return std::bit_ceil(u32{format.exponent_bits} + format.mantissa_bits + 1); }
  u32 mask() const { return static_cast<u32>(2 * format.sign() - 1); }
  /// An f16 drops only 13 bits, and takes as many random ones.
  u32 random_of(u32 half) const { return (half << greater(format.mantissa_bits - 7, 0)) & 0xffff; }
};

/// `random` has 16 bits.
u32 round_stochastically(float value, u32 random, const Dithering& how) {
  if (std::isnan(value)) return how.nan;
  if (how.relu && std::signbit(value)) return 0;
  const u32 magnitude = float_bits(value) & ~kFloatSign, exponent = greater(magnitude >> 23, 1U);
  const u64 digits = magnitude - ((exponent - 1) << 23);
  const u32 lowest_normal = 129 - (1U << (how.format.exponent_bits - 1)), top = greater(exponent, lowest_normal);
  const u32 dropped = lesser(23 - how.format.mantissa_bits + top - exponent, 40U);
  const auto kept = static_cast<u32>(((digits << 16 >> dropped) + random) >> 16);
  const u32 bits = lesser<u32>(((top - lowest_normal) << how.format.mantissa_bits) + kept, how.highest);
  return bits | (std::signbit(value) ? static_cast<u32>(how.format.sign()) : 0);
}

u32 dither_two(float high, float low, u32 random, Imm imm) {
  const auto how = unpack<Dithering>(imm);
  return round_stochastically(high, how.random_of(random >> 16), how) << 16 |
         round_stochastically(low, how.random_of(random), how);
}
u32 dither_two_shadow(u32 high, u32 low, u32 random, Imm imm) {
  const auto how = unpack<Dithering>(imm);
  return spoils(high | how.random_of(random >> 16), 0xffff0000) | spoils(low | how.random_of(random), 0xffff);
}

/// The random bits of the first two numbers, and those of the last two.
std::array<u32, 2> shared_bits(u32 random, const Dithering& how) {
  if (how.stride() == 8) return {random >> 16, random & 0xffff};
  return {(random >> 16 & 0xff00) | (random >> 8 & 0xff), (random >> 8 & 0xff00) | (random & 0xff)};
}

u32 dither_four(float a, float b, float e, float f, u32 random, Imm imm) {
  const auto how = unpack<Dithering>(imm);
  const auto two = [&](float first, float second, u32 bits) {
    return round_stochastically(first, reverse_32(bits) >> 16, how) << how.stride() |
           round_stochastically(second, bits, how);
  };
  const auto [upper, lower] = shared_bits(random, how);
  return two(a, b, upper) << 2 * how.stride() | two(e, f, lower);
}
u32 dither_four_shadow(u32 a, u32 b, u32 e, u32 f, u32 random, Imm imm) {
  const auto how = unpack<Dithering>(imm);
  const auto [upper, lower] = shared_bits(random, how);
  u32 undefined = 0;
  for (const u32 any : {a | upper, b | upper, e | lower, f | lower})
    undefined = undefined << how.stride() | spoils(any, how.mask());
  return undefined;
}

Dithering dithering_to(const Decoder& decoder, Type to, bool finite) {
  switch (to) {
    case Type::kF16x2:
    case Type::kBf16x2:
      return {format_of(to), static_cast<u16>(format_of(to).infinity() - (finite ? 1 : 0)), kHalfNan};
    case Type::kE4m3x4:
      return {{4, 3}, 0x7e, 0x7f};
    case Type::kE5m2x4:
      return {{5, 2}, 0x7b, 0x7f};
    case Type::kE3m2x4:
      return {{3, 2}, 0x1f, 0x1f};
    case Type::kE2m3x4:
      return {{2, 3}, 0x1f, 0x1f};
    case Type::kE2m1x4:
      return {{2, 1}, 0x7, 0x7};
    default:
      decoder.reject();
  }
}

}  // namespace

void decode_stochastic_cvt(Decoder& decoder, Type from, Type to) {
  if (from != Type::kF32) decoder.reject();
  const bool finite = decoder.take("satfinite");
  Dithering how = dithering_to(decoder, to, finite);
  how.relu = decoder.take("relu");
  if (how.stride() == 16) {
    emit(decoder, scalar<dither_two, Half::kInfinity>(), kMix, {to, from, from, Type::kB32}, pack(how));
    decoder.shadow(scalar<dither_two_shadow>());
    return;
  }
  Regs sources = decoder.sources(decoder.operand(1), from);
  if (!finite || sources.size() != 4) decoder.reject("it needs .satfinite and four numbers");
  sources.push_back(decoder.source(2, Type::kB32));
  decoder.emit(scalar<dither_four>(), kMix, {decoder.result(0, to)}, sources, pack(how)).detail.set_types(to, from);
  decoder.shadow(scalar<dither_four_shadow>());
}

}  // namespace wg::engine::arithmetic
