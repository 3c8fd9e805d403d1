// PTX ISA, "Integer Arithmetic Instructions", less the ones on bit fields.
//
// The low bits of a sum or product do not depend on the high ones or on signedness, so those 16-bit and signed forms
// share the handlers of unsigned rows.
#include "engine/isa/arithmetic/arithmetic.h"

namespace wg::engine::arithmetic {
namespace {

Type take_integer_type(Decoder& decoder) {
  return take_type_among(decoder, {Type::kU16, Type::kU32, Type::kU64, Type::kS16, Type::kS32, Type::kS64});
}

s32 saturated(s64 value) { return static_cast<s32>(clamped<s64>(value, INT32_MIN, INT32_MAX)); }

template <class T>
T add(T a, T b) {
  return a + b;
}
template <class T>
T subtract(T a, T b) {
  return a - b;
}
s32 add_saturated(s32 a, s32 b, Imm negate) { return saturated(negate.bits != 0 ? s64{a} - b : s64{a} + b); }

void decode_add_sub(Decoder& decoder) {
  const bool minus = decoder.opcode() == "sub";
  if (decoder.take("sat")) {
    take_type_among(decoder, {Type::kS32});
    emit_scalar<add_saturated>(decoder, kMix, minus ? 1 : 0);
  } else if (!minus && decoder.take_one_of({"u16x2", "s16x2"})) {
    emit_simd<on_halves<add<u32>, u32, u32>>(decoder, kMixHalves);
  } else {
    const Type type = take_integer_type(decoder);
    const auto pick = [&]<class T>() { return minus ? simd<subtract<T>>() : simd<add<T>>(); };
    emit_uniform(decoder, for_cell(type, pick), minus ? Opcode::kSubtract : Opcode::kAdd, type, 2);
  }
}

template <class T>
T mul_lo(T a, T b) {
  return a * b;
}
template <class T>
T mad_lo(T a, T b, T c) {
  return a * b + c;
}
template <class T>
Cell<T> mad_hi(T a, T b, Cell<T> c) {
  return to_cell(high_product(a, b)) + c;
}
s32 mad_hi_saturated(s32 a, s32 b, s32 c) { return saturated(s64{high_product(a, b)} + c); }
template <class T>
Wide<T> mul_wide(T a, T b) {
  return static_cast<Wide<T>>(a) * b;
}
template <class T>
Cell<Wide<T>> mad_wide(T a, T b, Cell<Wide<T>> c) {
  return to_cell(mul_wide(a, b)) + c;
}

template <class T>
Cell<Wide<T>> shift_wide(T a, Imm count) {
  return to_cell<Wide<T>>(a) << static_cast<u32>(count.bits);
}

/// Compilers write an extension and a shift as mul.wide by a power of two, both to index arrays and to pack fields.
/// As a shift it is cheaper, and keeps undefined bits from spreading.
bool emit_wide_shift(Decoder& decoder, Type type, Type wide) {
  expect_operands(decoder, 3);
  const ptx::Operand& factor = decoder.operand(2);
  const auto bits = static_cast<u64>(factor.value);
  if (factor.kind != ptx::Operand::Kind::kInteger || !std::has_single_bit(bits) ||
      bits >> (ptx::bits_of(type) - 1) != 0) {
    return false;
  }
  decoder
      .emit(for_integer<u16, s16, u32, s32>(decoder, type, []<class T>() { return simd<shift_wide<T>>(); }),
            Opcode::kShiftLeft, {decoder.result(0, wide)}, {decoder.source(1, type)},
            static_cast<u64>(std::countr_zero(bits)))
      .detail.set_types(wide, type);
  return true;
}

void decode_mul_mad(Decoder& decoder) {
  const bool adds = decoder.opcode() == "mad";
  const Opcode opcode = adds ? Opcode::kMultiplyAdd : Opcode::kMultiply;
  const size_t sources = adds ? 3 : 2;
  const Type type = take_integer_type(decoder);
  if (decoder.take("lo")) {
    const auto pick = [&]<class T>() { return adds ? simd<mad_lo<T>>() : simd<mul_lo<T>>(); };
    emit_uniform(decoder, for_cell(type, pick), opcode, type, sources);
  } else if (decoder.take("wide")) {
    const auto pick = [&]<class T>() { return adds ? simd<mad_wide<T>>() : simd<mul_wide<T>>(); };
    const Handler handler = for_integer<u16, s16, u32, s32>(decoder, type, pick);
    const Type wide = ptx::bits_of(type) == 16 ? Type::kB32 : Type::kB64;
    if (!adds && emit_wide_shift(decoder, type, wide)) return;
    const std::array<Type, 4> types = {wide, type, type, wide};
    emit_in_order(decoder, handler, {opcode, kMix}, std::span(types).first(sources + 1), 0);
  } else if (!decoder.take("hi")) {
    decoder.reject("it needs .lo, .hi or .wide");
  } else if (adds && type == Type::kS32 && decoder.take("sat")) {
    emit_scalar<mad_hi_saturated>(decoder);
  } else {
    const auto pick = [&]<class T>() {
      if (adds) return scalar<mad_hi<T>>();
      // Compilers divide by a constant with mul.hi, but no SIMD level has it for 64 bits.
      if constexpr (sizeof(T) == 8) {
        return scalar<high_product<T>>();
      } else {
        return simd<high_product<T>>();
      }
    };
    emit_uniform(decoder, for_any_integer(decoder, type, pick), kMix, type, sources);
  }
}

template <class T>
T low_24(T a) {
  return static_cast<T>(static_cast<u32>(a) << 8) >> 8;
}
template <class T>
u32 mad24_lo(T a, T b, u32 c) {
  return static_cast<u32>(low_24(a)) * static_cast<u32>(low_24(b)) + c;
}
template <class T>
u32 mad24_hi(T a, T b, u32 c) {
  return static_cast<u32>(mul_wide(low_24(a), low_24(b)) >> 16) + c;
}
s32 mad24_hi_saturated(s32 a, s32 b, s32 c) { return saturated(s64{static_cast<s32>(mad24_hi(a, b, 0))} + c); }
u32 mad24_shadow(u32 a, u32 b, u32 c) { return spoils((a | b) << 8 | c); }

void decode_mul24_mad24(Decoder& decoder) {
  const bool adds = decoder.opcode() == "mad24";
  const Type type = take_type_among(decoder, {Type::kU32, Type::kS32});
  const std::optional<unsigned> high = decoder.take_one_of({"lo", "hi"});
  if (!high) decoder.reject("it needs .lo or .hi");
  expect_operands(decoder, adds ? 4 : 3);
  const auto pick = [&]<class T>() { return *high != 0 ? scalar<mad24_hi<T>>() : simd<mad24_lo<T>>(); };
  const bool saturates = adds && *high != 0 && type == Type::kS32 && decoder.take("sat");
  const Handler handler = saturates ? scalar<mad24_hi_saturated>() : for_integer<u32, s32>(decoder, type, pick);
  const Reg addend = adds ? decoder.source(3, type) : decoder.constant(0, Width::k32);
  decoder.emit(handler, kMix, {decoder.result(0, type)}, {decoder.source(1, type), decoder.source(2, type), addend});
  decoder.shadow(scalar<mad24_shadow>());
}

/// `shift` is 64 for the upper half of the product.
u64 carryless_mad(u64 a, u64 b, u64 c, Imm shift) {
  __uint128_t product = 0;
  for (; a != 0; a &= a - 1) product ^= __uint128_t{b} << std::countr_zero(a);
  return static_cast<u64>(product >> shift.bits) ^ c;
}

void decode_clmad(Decoder& decoder) {
  const std::optional<unsigned> high = decoder.take_one_of({"lo", "hi"});
  if (!high) decoder.reject("it needs .lo or .hi");
  take_type_among(decoder, {Type::kU64});
  emit_scalar<carryless_mad>(decoder, kMix, u64{64} * *high);
}

template <class T>
Cell<T> sad(T a, T b, Cell<T> c) {
  return c + (to_cell(greater(a, b)) - to_cell(lesser(a, b)));
}

void decode_sad(Decoder& decoder) {
  const Type type = take_integer_type(decoder);
  emit_uniform(decoder, for_any_integer(decoder, type, []<class T>() { return scalar<sad<T>>(); }), kMix, type, 3);
}

/// a / b, or a where the host would trap: that is the wrapped quotient of the smallest integer and -1.
template <class T>
T safe_quotient(T a, T b) {
  const bool overflows = std::is_signed_v<T> & (a == std::numeric_limits<T>::min()) & (b == static_cast<T>(-1));
  const T divisor = ((b == 0) | overflows) ? T{1} : b;
  if constexpr (sizeof(T) == 8) {
    return a / divisor;
  } else {
    // No SIMD level divides integers. A double's quotient is close enough to truncate to the right one.
    return static_cast<T>(static_cast<double>(a) / static_cast<double>(divisor));
  }
}

// The manual leaves division by zero open. These are an H100's answers.
template <class T>
Cell<T> divide(T a, T b) {
  return to_cell(safe_quotient(a, b)) | (b == 0 ? ~Cell<T>{0} : 0);
}
template <class T>
Cell<T> remainder(T a, T b) {
  return (to_cell(a) - to_cell(safe_quotient(a, b)) * to_cell(b)) | (b == 0 ? ~Cell<T>{0} : 0);
}

void decode_div_rem(Decoder& decoder) {
  const bool rest = decoder.opcode() == "rem";
  const Type type = take_integer_type(decoder);
  const auto pick = [&]<class T>() {
    if constexpr (sizeof(T) == 4) {
      return rest ? simd<remainder<T>>() : simd<divide<T>>();
    } else {
      return rest ? scalar<remainder<T>>() : scalar<divide<T>>();
    }
  };
  emit_uniform(decoder, for_any_integer(decoder, type, pick), kMix, type, 2);
}

template <class T>
T negate(T a) {
  return -a;
}
template <class T>
Cell<T> absolute(T a) {
  return a < 0 ? -to_cell(a) : to_cell(a);
}

void decode_neg_abs(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kS16, Type::kS32, Type::kS64});
  if (decoder.opcode() == "neg") {
    emit_uniform(decoder, for_cell(type, []<class T>() { return simd<negate<T>>(); }), kCarry, type, 1);
  } else {
    const auto pick = []<class T>() { return simd<absolute<T>>(); };
    emit_uniform(decoder, for_integer<s16, s32, s64>(decoder, type, pick), kMix, type, 1);
  }
}

template <class T, bool Max>
u32 extreme_half(u32 a, u32 b) {
  const s32 x = static_cast<T>(a), y = static_cast<T>(b);
  return static_cast<u32>(Max ? greater(x, y) : lesser(x, y));
}
template <class T>
u32 relu(u32 a) {
  return static_cast<T>(a) < 0 ? 0 : a;
}

template <bool Max>
void decode_min_max(Decoder& decoder) {
  const Type type = decoder.take_type();
  Chain chain(decoder, type, 2);
  if (type == Type::kU16x2) {
    chain.then(simd<on_halves<extreme_half<u16, Max>, u32, u32>>(), kMixHalves, Width::k32);
  } else if (type == Type::kS16x2) {
    chain.then(simd<on_halves<extreme_half<s16, Max>, u32, u32>>(), kMixHalves, Width::k32);
    if (decoder.take("relu")) chain.then(scalar<on_halves<relu<s16>, u32>>(), kMixHalves, Width::k32);
  } else {
    const auto pick = []<class T>() { return simd<(Max ? greater<T> : lesser<T>)>(); };
    chain.then(for_any_integer(decoder, type, pick), kMix, width_of(type));
    if (type == Type::kS32 && decoder.take("relu")) chain.then(scalar<relu<s32>>(), kMix, Width::k32);
  }
  chain.finish(type);
}

/// Element `index` of a word, extended as T says.
template <class T, u32 Bits>
u32 element(u32 word, u32 index) {
  return static_cast<u32>(static_cast<T>(word << (32 - Bits * (index + 1))) >> (32 - Bits));
}
template <class A, class B>
u32 dp4a(u32 a, u32 b, u32 c) {
  const auto term = [=](u32 i) { return element<A, 8>(a, i) * element<B, 8>(b, i); };
  return c + term(0) + term(1) + term(2) + term(3);
}
template <class A, class B>
u32 dp2a(u32 a, u32 b, u32 c, Imm shift) {
  const auto term = [=](u32 i) { return element<A, 16>(a, i) * element<B, 8>(b >> shift.bits, i); };
  return c + term(0) + term(1);
}
u32 dp2a_shadow(u32 a, u32 b, u32 c, Imm shift) { return spoils(a | (b >> shift.bits & 0xffff) | c); }

void decode_dot_product(Decoder& decoder) {
  const bool four = decoder.opcode() == "dp4a";
  const std::optional<unsigned> half = four ? 0 : decoder.take_one_of({"lo", "hi"});
  if (!half) decoder.reject("it needs .lo or .hi");
  const Type a = decoder.take_type();
  const Type b = decoder.take_type();
  const auto pick = [&]<class A>() {
    return for_integer<u32, s32>(decoder, b,
                                 [&]<class B>() { return four ? simd<dp4a<A, B>>() : scalar<dp2a<A, B>>(); });
  };
  emit_uniform(decoder, for_integer<u32, s32>(decoder, a, pick), kMix, Type::kB32, 3, u64{16} * *half);
  if (!four) decoder.shadow(scalar<dp2a_shadow>());
}

}  // namespace

void add_integer(InstructionTable& table) {
  table.add({"add", "sub"}, decode_add_sub);
  table.add({"mul", "mad"}, decode_mul_mad);
  table.add({"mul24", "mad24"}, decode_mul24_mad24);
  table.add("clmad", decode_clmad);
  table.add("sad", decode_sad);
  table.add({"div", "rem"}, decode_div_rem);
  table.add({"neg", "abs"}, decode_neg_abs);
  table.add("min", decode_min_max<false>);
  table.add("max", decode_min_max<true>);
  table.add({"dp4a", "dp2a"}, decode_dot_product);
}

}  // namespace wg::engine::arithmetic
