#include "preload/libraries/nccl/reduction.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>

#include "support/small_floats.h"
#include "support/unaligned.h"

namespace wg::preload::libraries::nccl {
namespace {

/// A type that the host computes with as it is.
template <class T>
struct Plain {
  using Stored = T;
  using Value = T;
  static T widen(T value) { return value; }
  static T narrow(T value) { return value; }
};

template <class Bits, float (*Widen)(uint32_t), uint32_t (*Narrow)(float)>
struct Narrowed {
  using Stored = Bits;
  using Value = float;
  static float widen(Bits bits) { return Widen(bits); }
  static Bits narrow(float value) { return static_cast<Bits>(Narrow(value)); }
};

template <class Visit>
void with_format(Element element, Visit visit) {
  switch (element) {
    case Element::kS8:
      return visit(Plain<int8_t>());
    case Element::kU8:
      return visit(Plain<uint8_t>());
    case Element::kS32:
      return visit(Plain<int32_t>());
    case Element::kU32:
      return visit(Plain<uint32_t>());
    case Element::kS64:
      return visit(Plain<int64_t>());
    case Element::kU64:
      return visit(Plain<uint64_t>());
    case Element::kF16:
      return visit(Narrowed<uint16_t, half_to_float, float_to_half>());
    case Element::kF32:
      return visit(Plain<float>());
    case Element::kF64:
      return visit(Plain<double>());
    case Element::kBf16:
      return visit(Narrowed<uint16_t, bf16_to_float, float_to_bf16>());
    case Element::kE4m3:
      return visit(Narrowed<uint8_t, e4m3_to_float, float_to_e4m3>());
    default:
      return visit(Narrowed<uint8_t, e5m2_to_float, float_to_e5m2>());
  }
}

/// Integers wrap.
template <class Value, class Operation>
Value wrapping(Value a, Value b, Operation operation) {
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<Value>(operation(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
  } else {
    return operation(a, b);
  }
}

/// The compiler makes vector code of loops of this constant length.
constexpr size_t kChunk = 256;

template <class Format>
void reduce_chunk(Reduction reduction, std::span<const uint8_t* const> inputs, size_t offset, size_t count,
                  uint8_t* to) {
  using Value = typename Format::Value;
  std::array<typename Format::Stored, kChunk> stored{};
  std::array<Value, kChunk> totals{};
  const size_t bytes = count * sizeof stored[0];
  const auto take = [&](const uint8_t* input, auto combine) {
    std::memcpy(stored.data(), input + offset * sizeof stored[0], bytes);
    for (size_t at = 0; at < kChunk; ++at) totals[at] = combine(totals[at], Format::widen(stored[at]));
  };
  take(inputs.front(), [](Value /*none*/, Value value) { return value; });
  for (const uint8_t* input : inputs.subspan(1)) {
    // As on a GPU, an extreme passes over a NaN.
    if (reduction == Reduction::kMaximum) {
      take(input, [](Value a, Value b) { return a < b || std::isnan(a) ? b : a; });
    } else if (reduction == Reduction::kMinimum) {
      take(input, [](Value a, Value b) { return b < a || std::isnan(a) ? b : a; });
    } else if (reduction == Reduction::kProduct) {
      take(input, [](Value a, Value b) { return wrapping(a, b, std::multiplies()); });
    } else {
      take(input, [](Value a, Value b) { return wrapping(a, b, std::plus()); });
    }
  }
  using Wide = std::conditional_t<std::is_integral_v<Value>, std::common_type_t<Value, int>, Value>;
  for (size_t at = 0; at < kChunk && reduction == Reduction::kAverage; ++at)
    totals[at] = static_cast<Value>(totals[at] / static_cast<Wide>(inputs.size()));
  for (size_t at = 0; at < kChunk; ++at) stored[at] = Format::narrow(totals[at]);
  std::memcpy(to + offset * sizeof stored[0], stored.data(), bytes);
}

}  // namespace

void reduce(Element element, Reduction reduction, std::span<const uint8_t* const> inputs, uint64_t count, uint8_t* to) {
  with_format(element, [&]<class Format>(Format) {
    for (uint64_t offset = 0; offset < count; offset += kChunk)
      reduce_chunk<Format>(reduction, inputs, offset, std::min(kChunk, count - offset), to);
  });
}

void scale(Element element, const uint8_t* factor, uint64_t count, uint8_t* elements) {
  with_format(element, [&]<class Format>(Format) {
    using Stored = typename Format::Stored;
    const auto by = Format::widen(read_unaligned<Stored>(factor));
    for (Stored& each : std::span(reinterpret_cast<Stored*>(elements), count))
      each = Format::narrow(wrapping(Format::widen(each), by, std::multiplies()));
  });
}

}  // namespace wg::preload::libraries::nccl
