// The floating-point formats narrower than f32, as branch-free scalar functions that compilers vectorise.
//
// Narrowing rounds to nearest even, and turns every NaN into the GPU's canonical one. Widening is exact. A value is
// held in the low bits of a uint32_t; the bits above it are ignored on input and zero on output.
#pragma once

#include <bit>
#include <cstdint>

namespace wg {

constexpr uint32_t kFloatSign = 0x80000000, kFloatInfinity = 0x7f800000, kFloatNan = 0x7fffffff;
constexpr uint32_t kHalfNan = 0x7fff;  // of f16 and bf16 alike

constexpr uint32_t float_bits(float value) { return std::bit_cast<uint32_t>(value); }
constexpr float bits_float(uint32_t bits) { return std::bit_cast<float>(bits); }

namespace small_floats_detail {

/// The value of a sign-less encoding, taking no exponent as special.
template <int Mantissa, int Bias>
constexpr float widen_finite(uint32_t magnitude) {
  const float normal = bits_float((magnitude << (23 - Mantissa)) + ((127 - Bias) << 23));
  const float subnormal =
      static_cast<float>(static_cast<int32_t>(magnitude)) * bits_float((128 - Bias - Mantissa) << 23);
  return static_cast<int32_t>(magnitude) < (1 << Mantissa) ? subnormal : normal;
}

/// The sign-less encoding nearest to the bits of a float's magnitude, and at most `limit`.
template <int Mantissa, int Bias>
constexpr uint32_t narrow_finite(uint32_t magnitude, int32_t limit) {
  constexpr int kDropped = 23 - Mantissa;
  // The last bit of this number is worth the smallest subnormal, so adding it makes the host do the rounding.
  constexpr uint32_t kAligner = (128 - Bias + kDropped) << 23;
  const uint32_t subnormal = float_bits(bits_float(magnitude) + bits_float(kAligner)) - kAligner;
  const uint32_t half_up = (1U << (kDropped - 1)) - 1 + ((magnitude >> kDropped) & 1);
  const auto normal = static_cast<int32_t>((magnitude - ((127 - Bias) << 23) + half_up) >> kDropped);
  const auto bounded = static_cast<uint32_t>(normal < limit ? normal : limit);
  return static_cast<int32_t>(magnitude) < ((128 - Bias) << 23) ? subnormal : bounded;
}

/// For a format of `Bits` bits in which every encoding is a number.
template <int Bits, int Mantissa, int Bias>
constexpr float widen_number(uint32_t bits) {
  constexpr uint32_t kSign = 1U << (Bits - 1);
  return bits_float(float_bits(widen_finite<Mantissa, Bias>(bits & (kSign - 1))) | (bits & kSign) << (32 - Bits));
}

/// The way back. It saturates, and a NaN becomes the largest positive number.
template <int Bits, int Mantissa, int Bias>
constexpr uint32_t narrow_number(float value) {
  constexpr uint32_t kSign = 1U << (Bits - 1);
  const uint32_t bits = float_bits(value);
  const uint32_t number = narrow_finite<Mantissa, Bias>(bits & ~kFloatSign, kSign - 1) | (bits >> (32 - Bits) & kSign);
  return value != value ? kSign - 1 : number;
}

}  // namespace small_floats_detail

constexpr float half_to_float(uint32_t half) {
  const uint32_t magnitude = half & 0x7fff;
  const uint32_t finite = float_bits(small_floats_detail::widen_finite<10, 15>(magnitude));
  const uint32_t special = static_cast<int32_t>(magnitude) >= 0x7c00 ? kFloatInfinity : 0;
  return bits_float(finite | special | (half & 0x8000) << 16);
}

constexpr uint32_t float_to_half(float value) {
  const uint32_t bits = float_bits(value);
  const uint32_t half = small_floats_detail::narrow_finite<10, 15>(bits & ~kFloatSign, 0x7c00) | (bits >> 16 & 0x8000);
  return value != value ? kHalfNan : half;
}

constexpr float bf16_to_float(uint32_t bf16) { return bits_float(bf16 << 16); }

constexpr uint32_t float_to_bf16(float value) {
  const uint32_t bits = float_bits(value);
  return value != value ? kHalfNan : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// A tf32 sits in the upper 19 bits of its word. Tensor cores ignore the rest.
constexpr uint32_t kTf32Bits = 0xffffe000;
constexpr float tf32_to_float(uint32_t tf32) { return bits_float(tf32 & kTf32Bits); }

constexpr uint32_t float_to_tf32(float value) {
  const uint32_t bits = float_bits(value);
  return (value != value ? kFloatNan : bits + 0xfff + (bits >> 13 & 1)) & kTf32Bits;
}

/// e4m3 has no infinity, and one NaN of each sign.
constexpr float e4m3_to_float(uint32_t byte) {
  const uint32_t magnitude = byte & 0x7f;
  const uint32_t finite = float_bits(small_floats_detail::widen_finite<3, 7>(magnitude));
  return bits_float(magnitude == 0x7f ? kFloatNan : finite | (byte & 0x80) << 24);
}

constexpr float e5m2_to_float(uint32_t byte) { return half_to_float(byte << 8); }

/// Both 8-bit formats saturate at their largest finite value.
constexpr uint32_t float_to_e4m3(float value) {
  const uint32_t bits = float_bits(value);
  const uint32_t byte = small_floats_detail::narrow_finite<3, 7>(bits & ~kFloatSign, 0x7e) | (bits >> 24 & 0x80);
  return value != value ? 0x7f : byte;
}

constexpr uint32_t float_to_e5m2(float value) {
  const uint32_t bits = float_bits(value);
  const uint32_t byte = small_floats_detail::narrow_finite<2, 15>(bits & ~kFloatSign, 0x7b) | (bits >> 24 & 0x80);
  return value != value ? 0x7f : byte;
}

/// The 6- and 4-bit formats have neither an infinity nor a NaN.
constexpr float e3m2_to_float(uint32_t bits) { return small_floats_detail::widen_number<6, 2, 3>(bits); }
constexpr float e2m3_to_float(uint32_t bits) { return small_floats_detail::widen_number<6, 3, 1>(bits); }
constexpr float e2m1_to_float(uint32_t bits) { return small_floats_detail::widen_number<4, 1, 1>(bits); }

constexpr uint32_t float_to_e3m2(float value) { return small_floats_detail::narrow_number<6, 2, 3>(value); }
constexpr uint32_t float_to_e2m3(float value) { return small_floats_detail::narrow_number<6, 3, 1>(value); }
constexpr uint32_t float_to_e2m1(float value) { return small_floats_detail::narrow_number<4, 1, 1>(value); }

/// A block's scale, 2 to the power of `byte` - 127. It has no zero, and 0xff is its NaN.
constexpr float ue8m0_to_float(uint32_t byte) {
  const uint32_t exponent = byte & 0xff;
  return bits_float(exponent == 0xff ? kFloatNan : exponent == 0 ? 1U << 22 : exponent << 23);
}

/// A block's scale too: e4m3 without its sign.
constexpr float ue4m3_to_float(uint32_t byte) { return e4m3_to_float(byte & 0x7f); }

}  // namespace wg
