// The .approx and .full forms of div, rcp, sqrt, rsqrt, sin, cos, lg2, ex2 and tanh, in every type.
//
// The GPU's tables are not published. These results are at least as close to the true values as the manual promises,
// and equal the GPU's at zeros, infinities and NaN. They do not depend on the SIMD level.
#include <cmath>

#include "engine/isa/arithmetic/arithmetic.h"
#include "engine/isa/small_floats.h"

namespace wg::engine::arithmetic {
namespace {

float reciprocal(float a) { return 1 / a; }
float root(float a) { return std::sqrt(a); }
float reciprocal_root(float a) { return 1 / std::sqrt(a); }
float sine(float a) { return std::sin(flush(a)); }
float cosine(float a) { return std::cos(a); }
float log_2(float a) { return std::log2(a); }

float power_of_two(float a) {
  constexpr float kLowest = -151, kHighest = 129;
  // Adding this leaves the nearest integer in the low bits of the mantissa.
  constexpr float kRounder = 0x1.8p23F;
  // Masked attention scores are often far below the range, and hosts are slow to underflow.
  const float x = a > kLowest ? lesser(a, kHighest) : 0;
  const float rounded = x + kRounder;
  const float f = x - (rounded - kRounder);
  // The series of exp(f ln 2). For |f| <= 1/2 its next term is below a tenth of the last place.
  const float tail = 0x1.3b2ab6p-7F + f * (0x1.5d87fep-10F + f * (0x1.430912p-13F + f * 0x1.ffcbfcp-17F));
  const float mantissa = 1 + f * (0x1.62e430p-1F + f * (0x1.ebfbe0p-3F + f * (0x1.c6b08ep-5F + f * tail)));
  // Two factors reach subnormals and infinity, which one could not.
  const auto exponent = static_cast<s32>(float_bits(rounded) - float_bits(kRounder));
  const auto scale = [](s32 e) { return bits_float(static_cast<u32>(e + 127) << 23); };
  const float result = mantissa * scale(exponent >> 1) * scale(exponent - (exponent >> 1));
  return a > kLowest ? result : std::isnan(a) ? a : 0;
}

float hyperbolic_tangent(float a) {
  constexpr float kTwiceLog2E = 0x1.715476p+1F;
  const float x = std::abs(a), square = x * x;
  const float near_zero = x + x * square * (-1.0F / 3 + square * (2.0F / 15 + square * (-17.0F / 315)));
  const float far = 1 - 2 / (power_of_two(x * kTwiceLog2E) + 1);
  return std::copysign(x < 0.25F ? near_zero : far, a);
}

template <float (*Function)(float)>
float plain(float a) {
  return canonical(Function(a));
}
template <float (*Function)(float)>
float flushed(float a) {
  return canonical(flush(Function(flush(a))));
}

void take_approx(Decoder& decoder) {
  if (!decoder.take("approx")) decoder.reject("it needs .approx");
  decoder.declare(effect::kInexact);
}

template <float (*Function)(float)>
void decode_vectorised(Decoder& decoder) {
  take_type_among(decoder, {Type::kF32});
  take_approx(decoder);
  emit_uniform(decoder, decoder.take("ftz") ? simd<flushed<Function>>() : simd<plain<Function>>(), kMix, Type::kF32, 1);
}

template <float (*Function)(float)>
void decode_from_library(Decoder& decoder) {
  take_type_among(decoder, {Type::kF32});
  take_approx(decoder);
  emit_uniform(decoder, decoder.take("ftz") ? scalar<flushed<Function>>() : scalar<plain<Function>>(), kMix, Type::kF32,
               1);
}

/// div.approx multiplies by a reciprocal, which is zero for the largest divisors. div.full has no such gap.
template <bool Full, bool Flush>
float divide(float a, float b) {
  const float x = Flush ? flush(a) : a, y = Flush ? flush(b) : b;
  const float quotient = !Full && std::abs(y) > 0x1p126F ? x * std::copysign(0.0F, y) : x / y;
  return canonical(Flush ? flush(quotient) : quotient);
}

void decode_div(Decoder& decoder) {
  take_type_among(decoder, {Type::kF32});
  decoder.declare(effect::kInexact);
  const bool flushes = decoder.take("ftz");
  const Handler handler = decoder.take_one_of({"approx", "full"}) == 1
                              ? (flushes ? simd<divide<true, true>>() : simd<divide<true, false>>())
                              : (flushes ? simd<divide<false, true>>() : simd<divide<false, false>>());
  emit_uniform(decoder, handler, kMix, Type::kF32, 2);
}

double reciprocal_f64(double a) { return 1 / a; }
double reciprocal_root_f64(double a) { return 1 / std::sqrt(a); }

/// rsqrt(double) is this instruction, which a GPU rounds almost correctly. The residues undo both roundings above.
double refined_reciprocal_root(double a) {
  const double root = std::sqrt(a), rough = 1 / root;
  const double error = std::fma(-rough, root, 1) - 0.5 * (std::fma(-root, root, a) * rough * rough);
  return std::isnan(error) ? rough : std::fma(rough, error, rough);
}

/// The .approx.ftz.f64 forms read and write only the upper word.
template <double (*Function)(double)>
double on_upper_word(u64 a) {
  constexpr u64 kSign = u64{1} << 63, kExponent = u64{0x7ff} << 52, kUpper = u64{UINT32_MAX} << 32;
  const auto upper = [](u64 bits) { return bits & ((bits & kExponent) == 0 ? kSign : kUpper); };
  const double result = Function(std::bit_cast<double>(upper(a)));
  return std::bit_cast<double>(std::isnan(result) ? kUpper & ~kSign : upper(std::bit_cast<u64>(result)));
}
u64 upper_word_shadow(u64 a) { return u64{spoils(static_cast<u32>(a >> 32))} << 32; }

void decode_f64(Decoder& decoder) {
  const bool roots = decoder.opcode() == "rsqrt";
  const Type type = take_type_among(decoder, {Type::kF64});
  take_approx(decoder);
  if (decoder.take("ftz")) {
    const Handler handler = roots ? simd<on_upper_word<reciprocal_root_f64>>() : simd<on_upper_word<reciprocal_f64>>();
    emit_uniform(decoder, handler, kMix, type, 1);
    decoder.shadow(scalar<upper_word_shadow>());
  } else if (roots) {
    emit_uniform(decoder, simd<refined_reciprocal_root>(), kMix, type, 1);
  } else {
    decoder.reject("it needs .ftz");
  }
}

template <class Format, float (*Function)(float)>
u32 in_format(u32 a) {
  return Format::narrow(Function(Format::widen(a)));
}

template <float (*OnHalf)(float), float (*OnBf16)(float)>
void decode_16_bit(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kF16, Type::kF16x2, Type::kBf16, Type::kBf16x2});
  const bool bf16 = type == Type::kBf16 || type == Type::kBf16x2;
  take_approx(decoder);
  if (bf16 && decoder.opcode() == "ex2" && !decoder.take("ftz")) decoder.reject("it needs .ftz");
  const Handler handler = bf16 ? simd<on_halves<in_format<Bf16, OnBf16>, u32>, Bf16::kInfinity>()
                               : simd<on_halves<in_format<Half, OnHalf>, u32>, Half::kInfinity>();
  emit_uniform(decoder, handler, ptx::bits_of(type) == 32 ? kMixHalves : kMix, type, 1);
}

}  // namespace

void add_approximate(InstructionTable& table) {
  constexpr auto kF32 = [](const Decoder& decoder) { return decoder.has("f32") && decoder.has("approx"); };
  constexpr auto kF64 = [](const Decoder& decoder) { return decoder.has("f64") && decoder.has("approx"); };
  table.add("div", decode_div, [](const Decoder& decoder) { return decoder.has("approx") || decoder.has("full"); });
  table.add("rcp", decode_vectorised<reciprocal>, kF32);
  table.add("sqrt", decode_vectorised<root>, kF32);
  table.add("rsqrt", decode_vectorised<reciprocal_root>, kF32);
  table.add({"rcp", "rsqrt"}, decode_f64, kF64);
  table.add("sin", decode_from_library<sine>);
  table.add("cos", decode_from_library<cosine>);
  table.add("lg2", decode_from_library<log_2>);
  table.add("ex2", decode_vectorised<power_of_two>, kF32);
  table.add("ex2", decode_16_bit<power_of_two, flushed<power_of_two>>);
  table.add("tanh", decode_vectorised<hyperbolic_tangent>, kF32);
  table.add("tanh", decode_16_bit<hyperbolic_tangent, hyperbolic_tangent>);
}

}  // namespace wg::engine::arithmetic
