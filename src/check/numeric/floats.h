// The floating-point numbers in a register, by the type that an operation declares.
#pragma once

#include <bit>
#include <cstdint>

#include "ptx/type.h"
#include "support/number_formats.h"

namespace wg::check {

enum class FloatClass : uint8_t { kFinite, kPlusInfinity, kMinusInfinity, kNan };

/// For a format that has infinities. Higher bits are ignored.
constexpr FloatClass class_of(const NumberFormat& format, uint64_t bits) {
  const uint64_t sign = uint64_t{1} << (format.bits - 1), magnitude = bits & (sign - 1);
  const uint64_t infinity = sign - (sign >> format.exponent_bits);
  if (magnitude != infinity) return magnitude < infinity ? FloatClass::kFinite : FloatClass::kNan;
  return (bits & sign) != 0 ? FloatClass::kMinusInfinity : FloatClass::kPlusInfinity;
}

/// One float, or a pair of 16-bit ones.
struct FloatLayout {
  /// Empty for an integer, and for the 8-bit formats, which conversions saturate.
  static constexpr FloatLayout of(ptx::Type type) {
    using enum ptx::Type;
    if (type == kF16 || type == kF16x2) return {&formats::kF16, type == kF16 ? 1U : 2U};
    if (type == kBf16 || type == kBf16x2) return {&formats::kBf16, type == kBf16 ? 1U : 2U};
    if (type == kF32 || type == kTf32) return {&formats::kF32, 1};
    return type == kF64 ? FloatLayout{&formats::kF64, 1} : FloatLayout();
  }

  uint64_t element(uint64_t cell, unsigned index) const { return cell >> (index * format->bits); }
  FloatClass class_at(uint64_t cell, unsigned index) const { return class_of(*format, element(cell, index)); }
  /// The shadow bits that mark an element: its upper 16, which hold the exponent.
  uint64_t mark(unsigned index) const { return uint64_t{0xffff} << ((index + 1) * format->bits - 16); }

  const NumberFormat* format = nullptr;
  unsigned count = 0;
};

}  // namespace wg::check
