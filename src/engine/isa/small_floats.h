// What the GPU's instructions do to floating-point numbers, beyond the conversions of support/small_floats.h.
#pragma once

#include <cstdint>

#include "support/small_floats.h"

namespace wg::engine {

/// Every f32 operation of the GPU gives the same NaN, whatever its operands' payloads.
constexpr float canonical(float value) { return value != value ? bits_float(kFloatNan) : value; }

/// What .ftz does to operands and results: a subnormal becomes a zero of its sign.
constexpr float flush(float value) {
  const uint32_t bits = float_bits(value);
  return bits_float((bits & kFloatInfinity) == 0 ? bits & kFloatSign : bits);
}

/// The two 16-bit formats, for code that is written once for both.
struct Half {
  static constexpr uint32_t kInfinity = 0x7c00, kOne = 0x3c00;
  static constexpr float widen(uint32_t bits) { return half_to_float(bits); }
  static constexpr uint32_t narrow(float value) { return float_to_half(value); }
};

struct Bf16 {
  static constexpr uint32_t kInfinity = 0x7f80, kOne = 0x3f80;
  static constexpr float widen(uint32_t bits) { return bf16_to_float(bits); }
  static constexpr uint32_t narrow(float value) { return float_to_bf16(value); }
};

/// What .ftz does to an f16 or bf16.
template <class Format>
constexpr uint32_t flush_half(uint32_t bits) {
  return (bits & Format::kInfinity) == 0 ? bits & 0x8000 : bits;
}

}  // namespace wg::engine
