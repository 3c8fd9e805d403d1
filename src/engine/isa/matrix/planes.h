// Widening the factors of a matrix product to f32, 32 words at a time.
#pragma once

#include "engine/isa/matrix/vectors.h"
#include "ptx/type.h"

namespace wg::engine::matrix {

template <unsigned Bits, bool Signed>
float integer_value(uint32_t bits) {
  const uint32_t on_top = bits << (32 - Bits);
  return static_cast<float>(Signed ? static_cast<int32_t>(on_top) >> (32 - Bits)
                                   : static_cast<int32_t>(on_top >> (32 - Bits)));
}

/// Where an e2m1 lies in a byte of its own. The 6-bit formats lie at the bottom.
constexpr int kPaddedE2m1Shift = 2;

/// Gives the number of planes. For .xor, bits become 1 and -1, whose product tells whether they differ.
template <Simd Level>
unsigned widen(ptx::Type type, bool padded, bool differences, const uint32_t* words, float* planes, size_t plane_size) {
  using ptx::Type;
  const auto as = [&]<unsigned Bits, float (*Value)(uint32_t)>() {
    widen_as<Bits>(words, planes, plane_size, [](uint32_t bits) { return Value(bits); });
    return 32 / Bits;
  };
  switch (type) {
    case Type::kF16:
      Vectors<Level>::widen_halves(words, planes, planes + plane_size);
      return 2;
    case Type::kBf16:
      return as.template operator()<16, bf16_to_float>();
    case Type::kTf32:
      return as.template operator()<32, tf32_to_float>();
    case Type::kE4m3:
      if constexpr (Level == Simd::kAvx2) {
        Vectors<Level>::widen_e4m3(words, planes, plane_size);
        return 4;
      }
      return as.template operator()<8, e4m3_to_float>();
    case Type::kE5m2:
      return as.template operator()<8, e5m2_to_float>();
    case Type::kE3m2:
      return as.template operator()<8, e3m2_to_float>();
    case Type::kE2m3:
      return as.template operator()<8, e2m3_to_float>();
    case Type::kE2m1: {
      const int bits = padded ? 8 : 4, first = padded ? kPaddedE2m1Shift : 0;
      for (int shift = first; shift < 32; shift += bits, planes += plane_size)
        Vectors<Level>::widen_e2m1(words, shift, planes);
      return padded ? 4 : 8;
    }
    case Type::kS8:
      return as.template operator()<8, integer_value<8, true>>();
    case Type::kU8:
      return as.template operator()<8, integer_value<8, false>>();
    case Type::kS4:
      return as.template operator()<4, integer_value<4, true>>();
    case Type::kU4:
      return as.template operator()<4, integer_value<4, false>>();
    default:
      const float clear = differences ? -1 : 0;
      widen_as<1>(words, planes, plane_size, [=](uint32_t bits) { return (bits & 1) != 0 ? 1 : clear; });
      return 32;
  }
}

}  // namespace wg::engine::matrix
