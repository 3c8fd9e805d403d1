// PTX ISA, "Integer Arithmetic Instructions": the forms of sm_120 on four bytes, and its further saturating sums.
#include "engine/isa/arithmetic/arithmetic.h"

namespace wg::engine::arithmetic {
namespace {

struct PackedIntegers {
  enum class Op : uint8_t { kAdd, kSubtract, kMin, kMax };

  Op op;
  uint8_t bits;
  bool is_signed, saturates, relu;
};

u32 on_packed_integers(u32 a, u32 b, Imm imm) {
  const auto how = unpack<PackedIntegers>(imm);
  const u32 mask = low_bits<u32>(how.bits);
  const s64 sign = how.is_signed ? s64{1} << (how.bits - 1) : 0;
  u32 result = 0;
  for (u32 shift = 0; shift < 32; shift += how.bits) {
    const s64 x = ((a >> shift & mask) ^ sign) - sign, y = ((b >> shift & mask) ^ sign) - sign;
    const s64 exact = std::array{x + y, x - y, lesser(x, y), greater(x, y)}[static_cast<size_t>(how.op)];
    const s64 limited = how.saturates ? clamped<s64>(exact, -sign, mask - sign) : exact;
    result |= (static_cast<u32>(how.relu ? greater<s64>(limited, 0) : limited) & mask) << shift;
  }
  return result;
}

u32 packed_integers_shadow(u32 a, u32 b, Imm imm) {
  const u32 bits = unpack<PackedIntegers>(imm).bits;
  u32 result = 0;
  for (u32 shift = 0; shift < 32; shift += bits) {
    const u32 field = low_bits<u32>(bits) << shift;
    result |= spoils((a | b) & field, field);
  }
  return result;
}

bool has_packed_integers(const Decoder& decoder) {
  const bool saturates_sum = decoder.opcode() == "add" && decoder.has("sat") && !decoder.has("cc");
  return decoder.has("u8x4") || decoder.has("s8x4") ||
         (saturates_sum && (decoder.has("u16x2") || decoder.has("s16x2") || decoder.has("u32")));
}

void decode_packed_integers(Decoder& decoder) {
  using Op = PackedIntegers::Op;
  const std::string_view opcode = decoder.opcode();
  const unsigned type = decoder.take_one_of({"u8x4", "s8x4", "u16x2", "s16x2", "u32"}).value_or(0);
  const bool negates = opcode == "neg", compares = opcode == "min" || opcode == "max", is_signed = type % 2 == 1;
  if (negates && !is_signed) decoder.reject();
  const Op op = opcode == "add" ? Op::kAdd : !compares ? Op::kSubtract : opcode == "min" ? Op::kMin : Op::kMax;
  const PackedIntegers how{.op = op,
                           .bits = static_cast<uint8_t>(8 << type / 2),
                           .is_signed = is_signed,
                           .saturates = !negates && !compares && decoder.take("sat"),
                           .relu = compares && is_signed && decoder.take("relu")};
  const Regs sources = {negates ? decoder.constant(0, Width::k32) : decoder.source(1, Type::kB32),
                        decoder.source(negates ? 1 : 2, Type::kB32)};
  decoder.emit(scalar<on_packed_integers>(), kMix, {decoder.result(0, Type::kB32)}, sources, pack(how))
      .detail.set_types(Type::kB32, Type::kB32);
  decoder.shadow(scalar<packed_integers_shadow>());
}

}  // namespace

void add_packed_integers(InstructionTable& table) {
  table.add({"add", "sub", "min", "max", "neg"}, decode_packed_integers, has_packed_integers);
}

}  // namespace wg::engine::arithmetic
