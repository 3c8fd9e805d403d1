// A decoded operation on a whole warp, and the registers that it works on.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "engine/ir/lanes.h"

namespace wg::engine {

/// How a register is stored. A predicate is one LaneMask. 8-, 16- and 32-bit registers are rows of 32 uint32_t, in
/// which the bits above the register's own mean nothing. A 64-bit register is a row of 32 uint64_t.
enum class Width : uint8_t { kPred, k16, k32, k64 };

/// Where an operand lives: in the running frame, or among the function's constants.
class Row {
 public:
  constexpr Row() = default;
  /// `offset` is a multiple of 8.
  constexpr Row(uint32_t offset, Width width, bool constant)
      : bits_(offset | static_cast<uint32_t>(width) << 1 | static_cast<uint32_t>(constant)) {}

  constexpr uint32_t offset() const { return bits_ & ~7U; }
  constexpr Width width() const { return static_cast<Width>((bits_ >> 1) & 3); }
  constexpr bool constant() const { return (bits_ & 1) != 0; }
  constexpr bool operator==(const Row&) const = default;

 private:
  uint32_t bits_ = 0;
};

/// How an operation's results depend on its sources, so that an observer can follow values without knowing opcodes.
struct Flow {
  enum class Rule : uint8_t {
    kMix,        // every bit of the results may depend on every bit of the sources
    kMixHalves,  // the same, for each 16-bit half by itself; predicate results are low half, then high half
    kMixPack,    // two sources: the first gives the upper half of the result, the second the lower
    kCarry,      // a bit depends on the bits at and below it: add, sub, mul.lo
    kBitwise,    // a bit depends on the bits in its own position: xor, not
    kAnd,        // bitwise, and a zero decides
    kOr,         // bitwise, and a one decides
    kEquality,   // a comparison of two integers that one differing bit decides
    kMove,       // bits are only moved, dropped, repeated or zeroed: mov, selp, shifts, prmt, bfe, integer cvt
    kCustom,     // see Decoder::shadow
    kDefined,    // the results do not come from the sources
    kEffect,     // a memory or control operation: its events tell
  };

  Rule rule = Rule::kMix;
  /// For kMove: bit s is set if source s steers the move (a shift count, a selector) and is not itself moved.
  /// For kEffect: bit s is set if source s is an address, or part of one.
  uint8_t steering = 0;
};

inline constexpr Flow kMix{Flow::Rule::kMix}, kMixHalves{Flow::Rule::kMixHalves}, kMixPack{Flow::Rule::kMixPack},
    kCarry{Flow::Rule::kCarry}, kBitwise{Flow::Rule::kBitwise}, kMove{Flow::Rule::kMove},
    kDefined{Flow::Rule::kDefined}, kEffect{Flow::Rule::kEffect};
constexpr Flow steered_move(uint8_t steering) { return {Flow::Rule::kMove, steering}; }
constexpr Flow addressed_by(uint8_t sources) { return {Flow::Rule::kEffect, sources}; }

struct Context;
struct Instr;

/// Carries out an operation for the active lanes, and returns the next one. A result may share its row with a source,
/// so a handler reads all that a lane needs before it writes.
using Handler = const Instr* (*)(Context&, const Instr*);

struct alignas(64) Instr {
  static constexpr unsigned kInlineRows = 6;

  Handler run = nullptr;  // `body`, or a wrapper that applies the guard or gathers the warp first
  Handler body = nullptr;
  uint64_t imm = 0;
  const Row* rows = nullptr;          // all operands: results, then sources
  std::array<Row, kInlineRows> op{};  // the first few again, one load closer
  Row guard;
  uint8_t result_count = 0, source_count = 0;
  Flow flow;

  std::span<const Row> results() const { return {rows, result_count}; }
  std::span<const Row> sources() const { return {rows + result_count, source_count}; }

  /// `imm` as the eight-byte struct that the decoder packed into it.
  template <class T>
  T as() const {
    return std::bit_cast<T>(imm);
  }
};

}  // namespace wg::engine
