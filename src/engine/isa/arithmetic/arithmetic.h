// What the families of register-to-register instructions share.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <type_traits>
#include <vector>

#include "engine/isa/lanewise.h"
#include "engine/isa/table.h"

namespace wg::engine::arithmetic {

void add_integer(InstructionTable& table);
void add_carry(InstructionTable& table);
void add_bit_fields(InstructionTable& table);
void add_logic(InstructionTable& table);
void add_compare(InstructionTable& table);
void add_floating(InstructionTable& table);
void add_approximate(InstructionTable& table);
void add_half(InstructionTable& table);
void add_convert(InstructionTable& table);
void add_packed_integers(InstructionTable& table);
void add_packed_floats(InstructionTable& table);
void add_video(InstructionTable& table);

using ptx::Type;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;

template <class T>
constexpr u32 kBits = 8 * sizeof(T);

/// The integer of twice the width.
template <class T>
using Wide =
    std::conditional_t<std::is_signed_v<T>,
                       std::conditional_t<sizeof(T) == 2, s32, std::conditional_t<sizeof(T) == 4, s64, __int128_t>>,
                       std::conditional_t<sizeof(T) == 2, u32, std::conditional_t<sizeof(T) == 4, u64, __uint128_t>>>;

template <class T>
constexpr T high_product(T a, T b) {
  return static_cast<T>(static_cast<Wide<T>>(a) * b >> kBits<T>);
}

/// By value, unlike std::min and std::max, whose references can keep a loop from being vectorised.
template <class T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
template <class T>
constexpr T clamped(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

/// The `count` lowest bits. It may be the whole width or more.
template <class T>
constexpr T low_bits(u32 count) {
  return count >= kBits<T> ? ~T{0} : (T{1} << (count & (kBits<T> - 1))) - 1;
}

constexpr u32 reverse_32(u32 a) {
  a = (a & 0x55555555) << 1 | (a >> 1 & 0x55555555);
  a = (a & 0x33333333) << 2 | (a >> 2 & 0x33333333);
  return __builtin_bswap32((a & 0x0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f));
}

/// An operation on single 16-bit values, applied to both halves of a register.
template <auto Meaning, class... Operands>
constexpr u32 on_halves(Operands... operands) {
  return (Meaning(operands...) & 0xffff) | Meaning((operands >> 16)...) << 16;
}

/// For shadows: all of `result` if any bit of `undefined` is set.
constexpr u32 spoils(u32 undefined, u32 result = ~0U) { return undefined != 0 ? result : 0; }

/// An `imm` that holds a struct of options, and the way back.
template <class Options>
u64 pack(const Options& options) {
  static_assert(sizeof(Options) <= sizeof(u64));
  u64 bits = 0;
  std::memcpy(&bits, &options, sizeof(Options));
  return bits;
}
template <class Options>
Options unpack(Imm imm) {
  Options options;
  std::memcpy(static_cast<void*>(&options), &imm.bits, sizeof(Options));
  return options;
}

/// In the order of x86's rounding control.
enum class Rounding : uint8_t { kNearest, kDown, kUp, kZero };

std::optional<Rounding> take_rounding(Decoder& decoder);
/// For a floating-point operation that names no rounding: ptxas may fuse such a multiplication with an addition.
void declare_if_fusable(Decoder& decoder);
/// Takes .clamp or .wrap, and gives the bits of a count that matter.
u64 take_count_mask(Decoder& decoder);

/// The next type, which must be one of these.
Type take_type_among(Decoder& decoder, std::initializer_list<Type> allowed);
void expect_operands(const Decoder& decoder, size_t count);

/// Emits a statement with one result and then its sources, of these types.
void emit(Decoder& decoder, Handler handler, Semantics semantics, std::initializer_list<Type> types, u64 imm = 0);
/// The same where the result and all `sources` have one type.
void emit_uniform(Decoder& decoder, Handler handler, Semantics semantics, Type type, size_t sources, u64 imm = 0);

/// A statement as several operations, each of which takes the result of the one before. It keeps rare modifiers out of
/// the common handlers without a handler for each combination.
class Chain {
 public:
  /// Starts from all of the statement's `count` sources.
  Chain(Decoder& decoder, Type type, size_t count);
  Chain(Decoder& decoder, Type type, Regs sources)
      : decoder_(decoder), source_type_(type), sources_(std::move(sources)) {}

  /// Adds an operation whose result has `width`.
  void then(Handler handler, Semantics semantics, Width width, u64 imm = 0);
  /// Emits the operations. The last one writes the statement's result.
  void finish(Type type) { finish(type, decoder_.result(0, type)); }
  void finish(Type type, Reg last);

 private:
  struct Step {
    Handler handler;
    Semantics semantics;
    Width width;
    u64 imm;
  };

  Decoder& decoder_;
  Type source_type_;
  Regs sources_;
  std::vector<Step> steps_;
};

/// `pick.operator()<T>()` for the one among Ts that is as wide and as signed as the integer or bit `type`.
template <class... Ts, class Pick>
Handler for_integer(const Decoder& decoder, Type type, Pick pick) {
  Handler handler = nullptr;
  const auto consider = [&]<class T>() {
    if (ptx::bits_of(type) == kBits<T> && ptx::is_signed(type) == std::is_signed_v<T>) {
      handler = pick.template operator()<T>();
    }
  };
  (consider.template operator()<Ts>(), ...);
  if (handler == nullptr || ptx::is_float(type) || type == Type::kU16x2 || type == Type::kS16x2) decoder.reject();
  return handler;
}

template <class Pick>
Handler for_any_integer(const Decoder& decoder, Type type, Pick pick) {
  return for_integer<u16, s16, u32, s32, u64, s64>(decoder, type, pick);
}

/// The same where only the width of the row matters.
template <class Pick>
Handler for_cell(Type type, Pick pick) {
  return ptx::bits_of(type) == 64 ? pick.template operator()<u64>() : pick.template operator()<u32>();
}

// The forms of cvt that have files of their own.

void decode_narrow_cvt(Decoder& decoder, Type from, Type to);
void decode_stochastic_cvt(Decoder& decoder, Type from, Type to);

// Operations that several families use as steps.

enum class Logic : uint8_t { kAnd, kOr, kXor };

void emit_logic(Decoder& decoder, Logic logic, Reg result, Reg a, Reg b);
/// result = predicate ? a : b.
void emit_select(Decoder& decoder, Reg result, Reg a, Reg b, Reg predicate);
/// Copies of 32-bit registers that count as defined. A shadow handler that needs both the value and the shadow of a
/// source takes such a copy as a steering source, which would otherwise spoil all results if it had an undefined bit.
Regs emit_defined_copies(Decoder& decoder, Regs regs);
/// Clamps an f32 to [0, 1], with NaN as 0.
Handler saturate_f32();
/// A new register that holds the f16 or bf16 `source` as an f32.
Reg emit_widening(Decoder& decoder, Reg source, Type type);

}  // namespace wg::engine::arithmetic
