// Counting, finding and moving bits: popc, clz, bfind, fns, brev, bfe, bfi, szext, bmsk and prmt.
#include <bit>

#include "engine/isa/arithmetic/arithmetic.h"

namespace wg::engine::arithmetic {
namespace {

constexpr u32 kNotFound = 0xffffffff;

Type take_bit_type(Decoder& decoder) { return take_type_among(decoder, {Type::kB32, Type::kB64}); }

/// Sums neighbouring fields of growing width, since none of our SIMD levels has an instruction for it.
u32 population_32(u32 a) {
  a -= a >> 1 & 0x55555555;
  a = (a & 0x33333333) + (a >> 2 & 0x33333333);
  return ((a + (a >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}
u32 population_64(u64 a) { return population_32(static_cast<u32>(a)) + population_32(static_cast<u32>(a >> 32)); }

void decode_popc(Decoder& decoder) {
  const Type type = take_bit_type(decoder);
  emit(decoder, type == Type::kB32 ? simd<population_32>() : simd<population_64>(), kMix, {Type::kU32, type});
}

template <class T>
u32 leading_zeros(T a) {
  return static_cast<u32>(std::countl_zero(a));
}

void decode_clz(Decoder& decoder) {
  const Type type = take_bit_type(decoder);
  emit(decoder, for_cell(type, []<class T>() { return scalar<leading_zeros<T>>(); }), kMix, {Type::kU32, type});
}

template <class T>
u32 find_top_bit(T a, Imm as_shift) {
  const u32 zeros = leading_zeros(std::cmp_less(a, 0) ? ~to_cell(a) : to_cell(a));
  if (zeros == kBits<T>) return kNotFound;
  return as_shift.bits != 0 ? zeros : kBits<T> - 1 - zeros;
}

void decode_bfind(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto pick = []<class T>() { return scalar<find_top_bit<T>>(); };
  emit(decoder, for_integer<u32, s32, u64, s64>(decoder, type, pick), kMix, {Type::kU32, type},
       decoder.take("shiftamt") ? 1 : 0);
}

u32 find_nth_bit(u32 mask, u32 base, s32 offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : kNotFound;
  const s32 step = offset > 0 ? 1 : -1;
  for (u32 at = base; at < 32; at += static_cast<u32>(step)) {
    if ((mask >> at & 1) != 0) offset -= step;
    if (offset == 0) return at;
  }
  return kNotFound;
}

void decode_fns(Decoder& decoder) {
  take_type_among(decoder, {Type::kB32});
  emit_scalar<find_nth_bit>(decoder);
}

u64 reverse_64(u64 a) { return u64{reverse_32(static_cast<u32>(a))} << 32 | reverse_32(static_cast<u32>(a >> 32)); }

void decode_brev(Decoder& decoder) {
  const Type type = take_bit_type(decoder);
  emit_uniform(decoder, type == Type::kB32 ? simd<reverse_32>() : scalar<reverse_64>(), kMove, type, 1);
}

/// 2^count, or zero if T has no such bit. Counts have T's own width here, without which shifts are not vectorised.
template <class T>
T bit_or_zero(T count) {
  return static_cast<T>(count < kBits<T>) << (count & (kBits<T> - 1));
}

template <class T>
Cell<T> extract(T a, u32 position, u32 length) {
  using C = Cell<T>;
  const C start = position & 0xff, field = bit_or_zero<C>(length & 0xff) - 1;
  // A signed shift fills with the top bit, which is also the sign of a field that reaches beyond it.
  const C shifted = to_cell<T>(a >> lesser<C>(start, kBits<T> - 1));
  if constexpr (std::is_signed_v<T>) {
    const C sign = field & ~(field >> 1);
    return ((shifted & field) ^ sign) - sign;
  } else {
    return shifted & field & -static_cast<C>(start < kBits<T>);
  }
}

void decode_bfe(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto pick = []<class T>() { return simd<extract<T>>(); };
  emit(decoder, for_integer<u32, s32, u64, s64>(decoder, type, pick), steered_move(0b110),
       {type, type, Type::kU32, Type::kU32});
}

template <class T>
T insert(T a, T b, u32 position, u32 length) {
  const T start = position & 0xff;
  const T field = bit_or_zero<T>(start + (length & 0xff)) - bit_or_zero(start);
  return (b & ~field) | (a << (start & (kBits<T> - 1)) & field);
}

void decode_bfi(Decoder& decoder) {
  const Type type = take_bit_type(decoder);
  emit(decoder, for_cell(type, []<class T>() { return simd<insert<T>>(); }), steered_move(0b1100),
       {type, type, type, Type::kU32, Type::kU32});
}

template <class T>
u32 extend(T a, u32 length, Imm count_mask) {
  return extract(a, 0, lesser(length & static_cast<u32>(count_mask.bits), 32U));
}

void decode_szext(Decoder& decoder) {
  const Type type = decoder.take_type();
  emit_uniform(decoder, for_integer<u32, s32>(decoder, type, []<class T>() { return scalar<extend<T>>(); }),
               steered_move(0b10), type, 2, take_count_mask(decoder));
}

u32 field_mask(u32 position, u32 length, Imm count_mask) {
  position &= static_cast<u32>(count_mask.bits);
  length &= static_cast<u32>(count_mask.bits);
  return position < 32 ? low_bits<u32>(length) << position : 0;
}

void decode_bmsk(Decoder& decoder) {
  take_type_among(decoder, {Type::kB32});
  emit_scalar<field_mask>(decoder, kMix, take_count_mask(decoder));
}

u32 permute(u32 a, u32 b, u32 selectors) {
  const auto byte = [=](u32 index) {
    const u32 selector = selectors >> (4 * index);
    const u32 on_top = ((selector & 4) != 0 ? b : a) << ((~selector & 3) * 8);
    const u32 sign = static_cast<u32>(static_cast<s32>(on_top) >> 31);
    return ((selector & 8) != 0 ? sign : on_top) >> 24 << (8 * index);
  };
  return byte(0) | byte(1) | byte(2) | byte(3);
}

u32 permute_in_mode(u32 a, u32 b, u32 choice, Imm selectors) {
  return permute(a, b, static_cast<u32>(selectors.bits >> (16 * (choice & 3))));
}

void decode_prmt(Decoder& decoder) {
  // Each mode's four rows in the manual's table, as generic selectors, the first row lowest.
  constexpr std::array<u64, 6> kModes = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
                                         0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  take_type_among(decoder, {Type::kB32});
  if (const std::optional<unsigned> mode = decoder.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})) {
    emit_scalar<permute_in_mode>(decoder, steered_move(0b100), kModes[*mode]);
  } else {
    emit_simd<permute>(decoder, steered_move(0b100));
  }
}

}  // namespace

void add_bit_fields(InstructionTable& table) {
  table.add("popc", decode_popc);
  table.add("clz", decode_clz);
  table.add("bfind", decode_bfind);
  table.add("fns", decode_fns);
  table.add("brev", decode_brev);
  table.add("bfe", decode_bfe);
  table.add("bfi", decode_bfi);
  table.add("szext", decode_szext);
  table.add("bmsk", decode_bmsk);
  table.add("prmt", decode_prmt);
}

}  // namespace wg::engine::arithmetic
