#include "engine/isa/atomic_math.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "engine/isa/small_floats.h"

namespace wg::engine {
namespace {

using Op = Atomic::Op;
using Format = Atomic::Format;

uint32_t combine_halves(Atomic atomic, uint32_t a, uint32_t b) {
  const bool half = atomic.format == Format::kHalf;
  const float x = half ? half_to_float(a) : bf16_to_float(a);
  const float y = half ? half_to_float(b) : bf16_to_float(b);
  float result = x + y;
  if (atomic.op != Op::kAdd) {
    const bool below = x < y || (x == y && std::signbit(x));
    result = std::isnan(y) || (!std::isnan(x) && below == (atomic.op == Op::kMin)) ? x : y;
  }
  return half ? float_to_half(result) : float_to_bf16(result);
}

template <class T>
T combine_reals(Atomic atomic, T a, T b, bool global) {
  if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(std::bit_cast<double>(a) + std::bit_cast<double>(b));
  } else if (atomic.format <= Format::kUnflushedFloat) {
    const bool flushes = global && atomic.format == Format::kFloat;
    const float sum = flushes ? flush(flush(bits_float(a)) + flush(bits_float(b))) : bits_float(a) + bits_float(b);
    return static_cast<T>(float_bits(canonical(sum)));
  } else {
    const uint32_t high = sizeof(T) == 4 ? combine_halves(atomic, uint32_t{a} >> 16, uint32_t{b} >> 16) : 0;
    return static_cast<T>(high << 16 | combine_halves(atomic, a & 0xffff, b & 0xffff));
  }
}

template <class T>
T combine(Atomic atomic, T a, T b, T c, bool global) {
  if (atomic.format >= Format::kFloat) return combine_reals(atomic, a, b, global);
  using Signed = std::make_signed_t<T>;
  const bool below = atomic.format == Format::kSigned ? static_cast<Signed>(a) < static_cast<Signed>(b) : a < b;
  switch (atomic.op) {
    case Op::kAdd:
      return static_cast<T>(a + b);
    case Op::kMin:
      return below ? a : b;
    case Op::kMax:
      return below ? b : a;
    case Op::kAnd:
      return a & b;
    case Op::kOr:
      return a | b;
    case Op::kXor:
      return a ^ b;
    case Op::kInc:
      return static_cast<T>(a >= b ? 0 : a + 1);
    case Op::kDec:
      return static_cast<T>(a == 0 || a > b ? b : a - 1);
    case Op::kExch:
      return b;
    default:
      return a == b ? c : a;
  }
}

template <class T>
uint64_t apply(Atomic atomic, uint8_t* place, uint64_t b, uint64_t c, bool global, bool& changed) {
  const std::atomic_ref<T> cell(*reinterpret_cast<T*>(place));
  T old = cell.load(std::memory_order_acquire);
  while (true) {
    const T next = combine(atomic, old, static_cast<T>(b), static_cast<T>(c), global);
    if (next == old) return old;
    if (!global) cell.store(next, std::memory_order_relaxed);
    if (!global || cell.compare_exchange_weak(old, next)) break;
  }
  changed = true;
  return old;
}

}  // namespace

Atomic Atomic::take(Decoder& decoder, ptx::Type type) {
  using ptx::Type;
  const auto op = decoder.take_one_of({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  if (!op || ptx::bits_of(type) < 16) decoder.reject("the operation or type is unknown");
  const bool keeps_subnormals = decoder.take("noftz");  // the 16-bit formats always do
  Atomic atomic{static_cast<Op>(*op), ptx::is_signed(type) ? Format::kSigned : Format::kUnsigned};
  if (atomic.op == Op::kExch || atomic.op == Op::kCas || !ptx::is_float(type)) return atomic;
  atomic.format = type == Type::kF16 || type == Type::kF16x2     ? Format::kHalf
                  : type == Type::kBf16 || type == Type::kBf16x2 ? Format::kBf16
                                                                 : Format::kFloat;
  if (atomic.op > (atomic.format == Format::kFloat ? Op::kAdd : Op::kMax))
    decoder.reject("the operation does not fit the type");
  if (atomic.format == Format::kFloat && keeps_subnormals) atomic.format = Format::kUnflushedFloat;
  return atomic;
}

uint64_t apply_atomic(Atomic atomic, uint8_t* place, uint32_t bytes, uint64_t b, uint64_t c, bool global,
                      bool& changed) {
  if (bytes == 4) return apply<uint32_t>(atomic, place, b, c, global, changed);
  if (bytes == 8) return apply<uint64_t>(atomic, place, b, c, global, changed);
  return apply<uint16_t>(atomic, place, b, c, global, changed);
}

}  // namespace wg::engine
