// Makes a handler for 32 lanes out of a function of scalars. lanewise.h says what such a function may take and give.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>

#include "engine/simt/context.h"
#include "engine/simt/non_finite.h"
#include "engine/simt/simd.h"

namespace wg::engine {

struct Imm {
  uint64_t bits;
};

/// The element type of the row that holds a T.
template <class T>
using Cell = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
[[gnu::always_inline]] inline Cell<T> to_cell(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Cell<T>>(value);
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<Cell<T>>(static_cast<std::make_signed_t<Cell<T>>>(value));
  } else {
    return value;
  }
}

template <class T>
[[gnu::always_inline]] inline T from_cell(Cell<T> bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

namespace lanewise_detail {

template <class T>
struct Source {
  const Cell<T>* cells;
  [[gnu::always_inline]] Source(const Context& context, const Instr* instr, size_t at)
      : cells(context.row<Cell<T>>(instr->op[at])) {}
  [[gnu::always_inline]] T operator[](unsigned lane) const { return from_cell<T>(cells[lane]); }
};

template <>
struct Source<bool> {
  LaneMask bits;
  [[gnu::always_inline]] Source(const Context& context, const Instr* instr, size_t at)
      : bits(context.predicate(instr->op[at])) {}
  [[gnu::always_inline]] bool operator[](unsigned lane) const { return (bits & kLaneBits[lane]) != 0; }
};

template <>
struct Source<Imm> {
  Imm imm;
  [[gnu::always_inline]] Source(const Context& /*context*/, const Instr* instr, size_t /*at*/) : imm{instr->imm} {}
  [[gnu::always_inline]] Imm operator[](unsigned /*lane*/) const { return imm; }
};

template <class T>
struct Result {
  static constexpr size_t kRows = 1;
  alignas(64) std::array<Cell<T>, kWarpSize> cells;
  [[gnu::always_inline]] void set(unsigned lane, T value) { cells[lane] = to_cell(value); }
  [[gnu::always_inline]] void write(const Context& context, const Row* to) const {
    write_row(context.row<Cell<T>>(*to), cells.data(), context.active);
  }
};

template <>
struct Result<bool> {
  static constexpr size_t kRows = 1;
  LaneMask bits = 0;
  [[gnu::always_inline]] void set(unsigned lane, bool value) {
    bits |= kLaneBits[lane] & -static_cast<LaneMask>(value);
  }
  [[gnu::always_inline]] void write(const Context& context, const Row* to) const { context.set_predicate(*to, bits); }
};

template <class A, class B>
struct Result<std::pair<A, B>> {
  static constexpr size_t kRows = 2;
  Result<A> first;
  Result<B> second;
  [[gnu::always_inline]] void set(unsigned lane, std::pair<A, B> value) {
    first.set(lane, value.first);
    second.set(lane, value.second);
  }
  [[gnu::always_inline]] void write(const Context& context, const Row* to) const {
    first.write(context, to);
    second.write(context, to + 1);
  }
};

template <auto Meaning, uint32_t HalfExponent, class = decltype(Meaning)>
struct Map;

template <auto Meaning, uint32_t HalfExponent, class R, class... S>
struct Map<Meaning, HalfExponent, R (*)(S...)> {
  /// The sources are still in their rows.
  template <Simd Level>
  [[gnu::always_inline]] static const Instr* finish(Context& context, const Instr* instr, const Result<R>& result) {
    if constexpr (std::is_floating_point_v<R> || HalfExponent != 0) {
      constexpr Cell<R> kExponents = std::is_floating_point_v<R> ? kExponentOf<Cell<R>> : HalfExponent * 0x10001;
      if (has_full_exponent<Level>(result.cells.data(), kExponents) && context.watchers != 0) [[unlikely]] {
        // With a copy and a tail call, the handler needs no stack frame.
        write_row(static_cast<Cell<R>*>(context.non_finite_cells), result.cells.data(), kAllLanes);
        return finish_non_finite(context, instr);
      }
    }
    result.write(context, instr->op.data());
    return instr + 1;
  }

  template <Simd Level, bool AllLanes, size_t... I>
  [[gnu::always_inline]] static const Instr* apply(Context& context, const Instr* instr, std::index_sequence<I...>) {
    const std::tuple<Source<S>...> sources{Source<S>(context, instr, Result<R>::kRows + I)...};
    if constexpr (AllLanes) {
      Result<R> result;
      for (unsigned lane = 0; lane < kWarpSize; ++lane) result.set(lane, Meaning(std::get<I>(sources)[lane]...));
      return finish<Level>(context, instr, result);
    } else {
      Result<R> result{};
      for (const unsigned lane : lanes_of(context.active)) result.set(lane, Meaning(std::get<I>(sources)[lane]...));
      return finish<Level>(context, instr, result);
    }
  }

  template <Simd Level>
  static const Instr* run(Context& context, const Instr* instr) {
    return apply<Level, true>(context, instr, std::index_sequence_for<S...>{});
  }

  static const Instr* run_active(Context& context, const Instr* instr) {
    return apply<Simd::kSse2, false>(context, instr, std::index_sequence_for<S...>{});
  }
};

}  // namespace lanewise_detail

/// For a cheap, branch-free meaning on a hot path: vectorised for each instruction set, and run on inactive lanes too.
/// The observers hear of a result that is a NaN or an infinity. If the meaning gives 16-bit floats as an integer,
/// `HalfExponent` is the mask of their exponent, or a part of it.
template <auto Meaning, uint32_t HalfExponent = 0>
Handler simd() {
  return simd_handler<lanewise_detail::Map<Meaning, HalfExponent>>();
}

/// For the rest: compiled once, and run on the active lanes one by one.
template <auto Meaning, uint32_t HalfExponent = 0>
Handler scalar() {
  return &lanewise_detail::Map<Meaning, HalfExponent>::run_active;
}

/// Gives every active lane of a row the same value.
template <class C>
[[gnu::always_inline]] inline void broadcast(const Context& context, Row to, C value) {
  alignas(64) std::array<C, kWarpSize> values;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) values[lane] = value;
  write_row(context.row<C>(to), values.data(), context.active);
}

}  // namespace wg::engine
