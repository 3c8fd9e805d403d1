// PTX ISA, "Alternate Floating Point Instructions": add, sub, mul and fma on four numbers of a byte or less.
//
// Each is a * b + c, with ones or negative zeros for the operand that it lacks. A double holds that exactly, unless one
// term is too small to matter.
#include <cmath>

#include "engine/isa/arithmetic/arithmetic.h"
#include "engine/isa/arithmetic/rounding.h"
#include "engine/isa/small_floats.h"

namespace wg::engine::arithmetic {
namespace {

struct FourFloats {
  u32 stride, bits;
  float (*widen)(u32);

  u32 element(u32 word, u32 index) const { return word >> index * stride & low_bits<u32>(bits); }
};

constexpr auto kFourFloats = std::to_array<FourFloats>({{8, 8, e4m3_to_float},
                                                        {8, 8, e5m2_to_float},
                                                        {8, 6, e3m2_to_float},
                                                        {8, 6, e2m3_to_float},
                                                        {4, 4, e2m1_to_float},
                                                        {8, 4, e2m1_to_float},
                                                        {8, 8, ue8m0_to_float}});
constexpr uint8_t kFourE4m3 = 0, kFourE5m2 = 1;

/// A row of that table.
uint8_t take_four_floats(Decoder& decoder) {
  const auto row = decoder.take_one_of({"e4m3x4", "e5m2x4", "e3m2x4", "e2m3x4", "e2m1x4", "e2m1p4x4", "ue8m0x4"});
  if (!row) decoder.reject("a type is missing or unknown");
  return static_cast<uint8_t>(*row);
}

struct PackedFma {
  uint8_t a, b, d;  // c is as d
  bool subtracts, finite;
};

u32 narrow_to_byte(double value, const PackedFma& how) {
  // With its last bit set if it is inexact, the f32 is narrowed as the double would be.
  const auto truncated = static_cast<u32>(round_to(format_of(Type::kF32), Rounding::kZero, value));
  const float odd = bits_float(truncated | (bits_float(truncated) != value ? 1 : 0));
  // The limits lie halfway from the largest number to what would be the next, and a tie goes to the even one.
  if (how.d == kFourE4m3) return !how.finite && std::abs(value) > 464 ? 0x7f : float_to_e4m3(odd);
  return float_to_e5m2(odd) + (!how.finite && std::abs(value) >= 61440 ? 1 : 0);
}

u32 packed_fma(u32 a, u32 b, u32 c, Imm imm) {
  const auto how = unpack<PackedFma>(imm);
  u32 result = 0;
  for (u32 index = 0; index < 4; ++index) {
    const auto value = [=](u32 word, uint8_t row) -> double {
      return kFourFloats[row].widen(kFourFloats[row].element(word, index));
    };
    const double product = value(a, how.a) * value(b, how.b), addend = value(c, how.d);
    result |= narrow_to_byte(how.subtracts ? product - addend : product + addend, how) << 8 * index;
  }
  return result;
}

u32 packed_fma_shadow(u32 a, u32 b, u32 c, Imm imm) {
  const auto how = unpack<PackedFma>(imm);
  u32 result = 0;
  for (u32 index = 0; index < 4; ++index) {
    const auto bits = [=](u32 word, uint8_t row) { return kFourFloats[row].element(word, index); };
    result |= spoils(bits(a, how.a) | bits(b, how.b) | bits(c, how.d), 0xffU << 8 * index);
  }
  return result;
}

void decode_packed_floats(Decoder& decoder) {
  constexpr u32 kOnes = float_to_e4m3(1) * 0x01010101, kNegativeZeros = 0x80808080;
  const bool multiplies = decoder.opcode() == "mul" || decoder.opcode() == "fma", adds = decoder.opcode() != "mul";
  PackedFma how{.subtracts = decoder.opcode() == "sub", .finite = decoder.take("satfinite")};
  how.d = take_four_floats(decoder);
  how.a = take_four_floats(decoder);
  how.b = multiplies ? take_four_floats(decoder) : kFourE4m3;
  if (how.d != kFourE4m3 && how.d != kFourE5m2) decoder.reject();
  if (!decoder.take("rn")) declare_if_fusable(decoder);
  size_t next = 1;
  const auto take = [&](uint8_t row) {
    return decoder.source(next++, kFourFloats[row].stride == 4 ? Type::kB16 : Type::kB32);
  };
  const Regs sources = {take(how.a), multiplies ? take(how.b) : decoder.constant(kOnes, Width::k32),
                        adds ? take(how.d) : decoder.constant(kNegativeZeros, Width::k32)};
  const Type type = how.d == kFourE4m3 ? Type::kE4m3x4 : Type::kE5m2x4;
  decoder.emit(scalar<packed_fma>(), kMix, {decoder.result(0, type)}, sources, pack(how)).detail.set_types(type, type);
  decoder.shadow(scalar<packed_fma_shadow>());
}

}  // namespace

void add_packed_floats(InstructionTable& table) {
  table.add({"add", "sub", "mul", "fma"}, decode_packed_floats,
            [](const Decoder& decoder) { return decoder.has("e4m3x4") || decoder.has("e5m2x4"); });
}

}  // namespace wg::engine::arithmetic
