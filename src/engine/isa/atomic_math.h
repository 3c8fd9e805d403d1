// What atomic operations and bulk reductions compute (PTX ISA, "atom").
#pragma once

#include <cstdint>

#include "engine/isa/decoder.h"

namespace wg::engine {

/// An operation on one element. It fits MemoryOp::variant.
struct Atomic {
  enum class Op : uint8_t { kAdd, kMin, kMax, kAnd, kOr, kXor, kInc, kDec, kExch, kCas };
  /// The last two come alone or in pairs.
  enum class Format : uint8_t { kUnsigned, kSigned, kFloat, kUnflushedFloat, kHalf, kBf16 };

  Op op : 4 = Op::kAdd;
  Format format : 4 = Format::kUnsigned;

  /// Whether its result is rounded, and so depends on the order of such operations.
  bool rounds() const { return op == Op::kAdd && format >= Format::kFloat; }

  /// Takes the operation's modifiers, for elements of `type`.
  static Atomic take(Decoder& decoder, ptx::Type type);
};

/// Applies the operation to the element at `place` and returns its old value. `c` is what a kCas stores. In global
/// memory it is atomic on the host too, and an f32 addition flushes subnormals unless it has .noftz. Sets `changed` if
/// the value is another now.
uint64_t apply_atomic(Atomic atomic, uint8_t* place, uint32_t bytes, uint64_t b, uint64_t c, bool global,
                      bool& changed);

}  // namespace wg::engine
