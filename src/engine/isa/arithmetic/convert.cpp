// PTX ISA, "cvt" and "cvt.pack".
//
// A conversion is a chain of steps: widen the source exactly, round, narrow, clamp. The common ones are one step.
#include <cmath>

#include "engine/isa/arithmetic/arithmetic.h"
#include "engine/isa/arithmetic/rounding.h"
#include "engine/isa/small_floats.h"

namespace wg::engine::arithmetic {
namespace {

bool is_integer(Type type) {
  return (type >= Type::kU8 && type <= Type::kU64) || (type >= Type::kS8 && type <= Type::kS64);
}
bool is_narrow_pair(Type type) { return type >= Type::kE4m3x2 && type <= Type::kS2f6x2; }
bool is_16_bit_float(Type type) { return type == Type::kF16 || type == Type::kBf16; }
bool is_scalar_float(Type type) { return is_16_bit_float(type) || type == Type::kF32 || type == Type::kF64; }

struct Integer {
  uint8_t bits;
  bool is_signed;

  static Integer of(Type type) { return {static_cast<uint8_t>(ptx::bits_of(type)), ptx::is_signed(type)}; }
  s64 lowest() const { return is_signed ? static_cast<s64>(~u64{0} << (bits - 1)) : 0; }
  u64 highest() const { return low_bits<u64>(is_signed ? bits - 1U : bits); }
};

// Integer to integer.

/// Keeps the bits below `unused` ones of a word, and extends them as Word says.
template <class To, class Word, class From>
To extend(From a, Imm unused) {
  const auto shift = static_cast<u32>(unused.bits);
  return static_cast<To>(static_cast<Word>(static_cast<u32>(a) << shift) >> shift);
}
template <class To, class From>
To cast(From a) {
  return static_cast<To>(a);
}

void add_resize(Chain& chain, Type from, Type to) {
  const bool from_64 = ptx::bits_of(from) == 64, to_64 = ptx::bits_of(to) == 64;
  const Integer kept = Integer::of(ptx::bits_of(to) <= ptx::bits_of(from) ? to : from);
  const auto pick = [&]<class Word>() {
    if (from_64) return to_64 ? simd<cast<u64, u64>>() : simd<extend<u32, Word, u64>>();
    return to_64 ? simd<extend<u64, Word, u32>>() : simd<extend<u32, Word, u32>>();
  };
  const Opcode opcode = kept.bits < 32 ? Opcode::kCompute : to_64 && !from_64 ? Opcode::kExtend : Opcode::kCopy;
  chain.then(kept.is_signed ? pick.operator()<s32>() : pick.operator()<u32>(), {opcode, kMove}, width_of(to),
             32 - lesser<u32>(kept.bits, 32));
}

/// Widens an 8- or 16-bit source to 32 bits, and gives its type after that.
Type add_widening(Chain& chain, Type from) {
  if (ptx::bits_of(from) >= 32) return from;
  add_resize(chain, from, Type::kS32);
  return Type::kS32;
}

template <class To, class From>
To saturate_integer(From a, Imm imm) {
  const auto range = unpack<Integer>(imm);
  return static_cast<To>(clamped<__int128_t>(a, range.lowest(), range.highest()));
}

void integer_to_integer(Decoder& decoder, Chain& chain, Type from, Type to) {
  if (!decoder.take("sat")) {
    // The register may be wider than its type, and is then filled as that type says.
    const bool changes_fill = from == Type::kS8 && to == Type::kU16;
    add_resize(chain, changes_fill ? add_widening(chain, from) : from, to);
    return;
  }
  const auto pick = [&]<class From>() {
    return for_cell(to, []<class To>() { return scalar<saturate_integer<To, From>>(); });
  };
  const Type wide = add_widening(chain, from);
  chain.then(for_integer<u32, s32, u64, s64>(decoder, wide, pick), kMix, width_of(to), pack(Integer::of(to)));
}

// To floating point.

struct Narrowing {
  FloatFormat format;
  Rounding rounding;
  bool relu, finite;
};

Narrowing take_narrowing(Decoder& decoder, Type to) {
  const bool may_clamp = to != Type::kF32 && to != Type::kF64;
  return {format_of(to), take_rounding(decoder).value_or(Rounding::kNearest), may_clamp && decoder.take("relu"),
          may_clamp && decoder.take("satfinite")};
}

bool is_plain(const Narrowing& how) { return how.rounding == Rounding::kNearest && !how.relu && !how.finite; }

template <class To, class From>
To round_integer(From a, Imm imm) {
  const auto how = unpack<Narrowing>(imm);
  const bool negative = std::cmp_less(a, 0);
  return static_cast<To>(round_to(how.format, how.rounding, negative, negative ? -to_cell(a) : to_cell(a), 0));
}

template <class From>
u32 round_float(From a, Imm imm) {
  const auto how = unpack<Narrowing>(imm);
  const u64 bits = round_to(how.format, how.rounding, a);
  if (how.relu && (bits & how.format.sign()) != 0) return 0;
  const bool infinite = (bits & ~how.format.sign()) == how.format.infinity();
  return static_cast<u32>(how.finite && infinite ? bits - 1 : bits);
}

u32 saturate_half(u32 a, Imm format) {
  const u32 bits = a & 0xffff, infinity = static_cast<u32>(unpack<FloatFormat>(format).infinity());
  return bits > infinity ? 0 : lesser(bits, infinity == Half::kInfinity ? Half::kOne : Bf16::kOne);
}
double saturate_f64(double a) { return a > 0 ? lesser(a, 1.0) : 0.0; }

void add_saturation(Chain& chain, Type type) {
  const Handler handler = type == Type::kF32   ? saturate_f32()
                          : type == Type::kF64 ? scalar<saturate_f64>()
                                               : scalar<saturate_half>();
  chain.then(handler, kMix, width_of(type), pack(format_of(type)));
}

void integer_to_float(Decoder& decoder, Chain& chain, Type from, Type to) {
  const Narrowing how = take_narrowing(decoder, to);
  const Type wide = add_widening(chain, from);
  const auto pick = [&]<class From>() {
    if (is_plain(how) && to == Type::kF32) return simd<cast<float, From>>();
    if (is_plain(how) && to == Type::kF64) return simd<cast<double, From>>();
    return for_cell(to, []<class To>() { return scalar<round_integer<To, From>, Half::kInfinity>(); });
  };
  chain.then(for_integer<u32, s32, u64, s64>(decoder, wide, pick), kMix, width_of(to), pack(how));
  if (decoder.take("sat")) add_saturation(chain, to);
}

// From floating point.

float flush_f32(float a) { return canonical(flush(a)); }
float widen_half(u32 a) { return canonical(half_to_float(a)); }

/// Makes the source an f32 or f64 of the same value, and gives which.
Type add_float_source(Chain& chain, Type from, bool flushes) {
  if (from == Type::kF32 && flushes) chain.then(simd<flush_f32>(), kMix, Width::k32);
  if (from == Type::kF16) chain.then(simd<widen_half>(), kMix, Width::k32);
  if (from == Type::kBf16) chain.then(simd<bf16_to_float>(), kMix, Width::k32);
  return from == Type::kF64 ? from : Type::kF32;
}

template <class T, Rounding Mode>
T integral(T a) {
  const T whole = Mode == Rounding::kNearest ? std::nearbyint(a)
                  : Mode == Rounding::kDown  ? std::floor(a)
                  : Mode == Rounding::kUp    ? std::ceil(a)
                                             : std::trunc(a);
  if constexpr (std::is_same_v<T, float>) {
    return canonical(whole);
  } else {
    // Adding sets the quiet bit, which the host's library may not.
    return std::isnan(a) ? a + a : whole;
  }
}

template <class T>
Handler integral_handler(Rounding mode) {
  const std::array<Handler, 4> by_mode = {simd<integral<T, Rounding::kNearest>>(), simd<integral<T, Rounding::kDown>>(),
                                          simd<integral<T, Rounding::kUp>>(), simd<integral<T, Rounding::kZero>>()};
  return by_mode[static_cast<size_t>(mode)];
}

std::optional<Rounding> take_integral_rounding(Decoder& decoder) {
  const std::optional<unsigned> mode = decoder.take_one_of({"rni", "rmi", "rpi", "rzi"});
  if (!mode) return std::nullopt;
  return static_cast<Rounding>(*mode);
}

void add_integral(Chain& chain, Type type, Rounding mode) {
  chain.then(type == Type::kF32 ? integral_handler<float>(mode) : integral_handler<double>(mode), kMix, width_of(type));
}

/// Toward zero and clamped. NaN gives zero, or the top bit alone if either type has 64 bits.
template <class To, class From>
To truncate(From a) {
  using Limits = std::numeric_limits<To>;
  constexpr auto kLowest = static_cast<From>(Limits::min());
  constexpr From kBeyond = static_cast<From>(To{1} << (Limits::digits - 1)) * 2;
  constexpr auto kForNan = static_cast<To>(sizeof(To) == 8 || sizeof(From) == 8 ? Cell<To>{1} << (kBits<To> - 1) : 0);
  const To inside = static_cast<To>(a < kBeyond ? greater(a, kLowest) : 0);
  return a < kBeyond ? inside : std::isnan(a) ? kForNan : Limits::max();
}

/// For 8- and 16-bit integers. The low half of `imm` is the lowest value, and the high half the highest.
template <class From>
s32 truncate_small(From a, Imm range) {
  const auto lowest = static_cast<s32>(range.bits), highest = static_cast<s32>(range.bits >> 32);
  const s32 for_nan = sizeof(From) == 4 ? 0 : lowest != 0 ? lowest : highest / 2 + 1;
  const From number = std::isnan(a) ? static_cast<From>(for_nan) : a;
  return static_cast<s32>(clamped(number, static_cast<From>(lowest), static_cast<From>(highest)));
}

void float_to_integer(Decoder& decoder, Chain& chain, Type from, Type to, bool flushes) {
  const std::optional<Rounding> mode = take_integral_rounding(decoder);
  if (!mode) decoder.reject("it needs an integer rounding mode");
  decoder.skip({"sat"});
  const Type wide = add_float_source(chain, from, flushes && (mode == Rounding::kDown || mode == Rounding::kUp));
  if (mode != Rounding::kZero) add_integral(chain, wide, *mode);
  const auto pick = [&]<class To>() {
    return wide == Type::kF32 ? simd<truncate<To, float>>() : simd<truncate<To, double>>();
  };
  const Integer range = Integer::of(to);
  const Handler small = wide == Type::kF32 ? simd<truncate_small<float>>() : scalar<truncate_small<double>>();
  chain.then(ptx::bits_of(to) < 32 ? small : for_integer<u32, s32, u64, s64>(decoder, to, pick), kMix, width_of(to),
             range.highest() << 32 | static_cast<u32>(range.lowest()));
}

/// A NaN keeps its sign and the top of its payload.
u32 round_f64(double a, Imm imm) {
  if (!std::isnan(a)) return round_float(a, imm);
  const FloatFormat format = unpack<Narrowing>(imm).format;
  const u64 quiet = to_cell(a + a);
  const u64 payload = quiet >> (52 - format.mantissa_bits) & low_bits<u64>(format.mantissa_bits);
  return static_cast<u32>((std::signbit(a) ? format.sign() : 0) | format.infinity() | payload);
}

// A result is too small for .ftz if it is so when rounded to the precision of normal numbers, as twice the value is.
u32 flushed_unless_twice_is_large(u32 result, u32 twice) {
  return (twice & ~kFloatSign) < float_bits(2 * std::numeric_limits<float>::min()) ? result & kFloatSign : result;
}
float nearest_flushed(double a) {
  return bits_float(
      flushed_unless_twice_is_large(float_bits(static_cast<float>(a)), float_bits(static_cast<float>(2 * a))));
}
u32 round_f64_flushed(double a, Imm imm) {
  return flushed_unless_twice_is_large(round_f64(a, imm), round_f64(2 * a, imm));
}

void float_to_float(Decoder& decoder, Chain& chain, Type from, Type to, bool flushes) {
  if (from == Type::kF16 && to == Type::kF64) {
    // Only f64 keeps the payload of a NaN.
    chain.then(simd<half_to_float>(), kMix, Width::k32);
    from = Type::kF32;
  }
  // The GPU ignores .ftz on the way to f16, which shows when a subnormal is rounded away from zero.
  const Type wide = add_float_source(chain, from, flushes && to != Type::kF16);
  const std::optional<Rounding> whole = take_integral_rounding(decoder);
  if (whole) add_integral(chain, wide, *whole);
  const Narrowing how = take_narrowing(decoder, to);
  const bool saturates = decoder.take("sat");

  if (is_16_bit_float(to)) {
    const Handler nearest =
        to == Type::kF16 ? simd<float_to_half, Half::kInfinity>() : simd<float_to_bf16, Bf16::kInfinity>();
    const Handler from_f32 = is_plain(how) ? nearest : scalar<round_float<float>, Half::kInfinity>();
    chain.then(wide == Type::kF32 ? from_f32 : scalar<round_f64, Half::kInfinity>(), kMix, Width::k16, pack(how));
  } else if (wide == Type::kF32 && to == Type::kF64) {
    chain.then(simd<cast<double, float>>(), kMix, Width::k64);
  } else if (wide == Type::kF64 && to == Type::kF32) {
    const Handler unflushed = is_plain(how) ? simd<cast<float, double>>() : scalar<round_f64>();
    chain.then(!flushes        ? unflushed
               : is_plain(how) ? simd<nearest_flushed>()
                               : scalar<round_f64_flushed>(),
               kMix, Width::k32, pack(how));
  } else if (from == Type::kBf16 && flushes) {
    chain.then(simd<flush_f32>(), kMix, Width::k32);
  } else if (from == to && !whole && !flushes && !saturates) {
    add_resize(chain, from, to);
  }
  if (saturates) add_saturation(chain, to);
}

// The formats that only f32 converts to.

u32 tf32_nearest_away(float a, Imm finite) {
  const u32 bits = float_bits(a);
  const u32 rounded = (bits + ((bits & kFloatInfinity) == kFloatInfinity ? 0 : 0x1000)) & kTf32Bits;
  const u32 step_back = finite.bits != 0 ? 0x2000 : 0;
  return rounded - ((rounded & kFloatInfinity) == kFloatInfinity ? step_back : 0);
}
u32 tf32_rounded(float a, Imm imm) { return round_float(a, imm) << 13; }

void decode_tf32(Decoder& decoder) {
  if (decoder.take("rna")) {
    emit_simd<tf32_nearest_away>(decoder, kMix, decoder.take("satfinite") ? 1 : 0);
    return;
  }
  const Narrowing how = take_narrowing(decoder, Type::kTf32);
  emit(decoder, is_plain(how) ? simd<float_to_tf32>() : scalar<tf32_rounded>(), kMix, {Type::kB32, Type::kF32},
       pack(how));
}

template <class Format>
u32 nearest_pair(float high, float low) {
  return Format::narrow(high) << 16 | Format::narrow(low);
}
u32 rounded_pair(float high, float low, Imm imm) { return round_float(high, imm) << 16 | round_float(low, imm); }

void decode_16_bit_pair(Decoder& decoder, Type to) {
  const Narrowing how = take_narrowing(decoder, to);
  const Handler nearest =
      to == Type::kF16x2 ? simd<nearest_pair<Half>, Half::kInfinity>() : simd<nearest_pair<Bf16>, Bf16::kInfinity>();
  emit(decoder, is_plain(how) ? nearest : scalar<rounded_pair, Half::kInfinity>(), kMixPack,
       {to, Type::kF32, Type::kF32}, pack(how));
}

// cvt.pack.

u32 join(u32 high, u32 low, u32 rest, u32 bits) {
  const u32 field = low_bits<u32>(bits);
  return static_cast<u32>(u64{rest} << (2 * bits)) | (high & field) << bits | (low & field);
}
u32 pack_saturated(s32 high, s32 low, u32 rest, Imm imm) {
  return join(saturate_integer<u32>(high, imm), saturate_integer<u32>(low, imm), rest, unpack<Integer>(imm).bits);
}
u32 pack_shadow(u32 high, u32 low, u32 rest, Imm imm) {
  return join(spoils(high), spoils(low), rest, unpack<Integer>(imm).bits);
}

void decode_pack(Decoder& decoder) {
  if (!decoder.take("sat")) decoder.reject("it needs .sat");
  const Type to = take_type_among(
      decoder, {Type::kU2, Type::kS2, Type::kU4, Type::kS4, Type::kU8, Type::kS8, Type::kU16, Type::kS16});
  const Type from = take_type_among(decoder, {Type::kS32});
  const bool has_rest = ptx::bits_of(to) < 16;
  expect_operands(decoder, has_rest ? 4 : 3);
  const Reg rest =
      has_rest ? decoder.source(3, take_type_among(decoder, {Type::kB32})) : decoder.constant(0, Width::k32);
  decoder.emit(scalar<pack_saturated>(), kMix, {decoder.result(0, Type::kU32)},
               {decoder.source(1, from), decoder.source(2, from), rest}, pack(Integer::of(to)));
  decoder.shadow(scalar<pack_shadow>());
}

void decode_scalar(Decoder& decoder, Type from, Type to) {
  for (const Type type : {from, to}) {
    if (!is_integer(type) && !is_scalar_float(type)) decoder.reject();
  }
  const bool flushes = (from == Type::kF32 || to == Type::kF32) && decoder.take("ftz");
  Chain chain(decoder, from, 1);
  if (is_integer(from) && is_integer(to)) {
    integer_to_integer(decoder, chain, from, to);
  } else if (is_integer(from)) {
    integer_to_float(decoder, chain, from, to);
  } else if (is_integer(to)) {
    float_to_integer(decoder, chain, from, to, flushes);
  } else {
    float_to_float(decoder, chain, from, to, flushes);
  }
  chain.finish(to);
}

void decode_cvt(Decoder& decoder) {
  if (decoder.take("pack")) {
    decode_pack(decoder);
    return;
  }
  const Type to = decoder.take_type();
  const Type from = decoder.take_type();
  if (decoder.take("rs")) {
    decode_stochastic_cvt(decoder, from, to);
  } else if (is_narrow_pair(from) || is_narrow_pair(to)) {
    decode_narrow_cvt(decoder, from, to);
  } else if (from == Type::kF32 && to == Type::kTf32) {
    decode_tf32(decoder);
  } else if (from == Type::kF32 && (to == Type::kF16x2 || to == Type::kBf16x2)) {
    decode_16_bit_pair(decoder, to);
  } else {
    decode_scalar(decoder, from, to);
  }
}

}  // namespace

Reg emit_widening(Decoder& decoder, Reg source, Type type) {
  const Reg wide = decoder.temporary(Width::k32);
  Chain chain(decoder, type, Regs{source});
  chain.finish(add_float_source(chain, type, false), wide);
  return wide;
}

void add_convert(InstructionTable& table) { table.add("cvt", decode_cvt); }

}  // namespace wg::engine::arithmetic
