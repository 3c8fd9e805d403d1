// Turns a function of scalars into a handler for 32 lanes, so that an instruction's meaning is written once:
//
//   template <class T> T mul_lo(T a, T b) { return a * b; }
//   emit_simd<mul_lo<uint32_t>>(decoder, kCarry);
//
// Parameters and results are bool (a predicate), integers, float or double. A last parameter of type Imm receives the
// operation's `imm`. A std::pair gives two results.
#pragma once

#include <array>
#include <span>

#include "engine/isa/decoder.h"
#include "engine/isa/lane_handlers.h"

namespace wg::engine {

/// Emits a statement whose operands have these types: one result, then the sources.
void emit_in_order(Decoder& decoder, Handler handler, Semantics semantics, std::span<const ptx::Type> types,
                   uint64_t imm);

/// The operand types of a statement with this meaning.
template <class R, class... S>
constexpr auto operand_types(R (* /*meaning*/)(S...)) {
  constexpr std::array kAll = {type_for<R>(), type_for<S>()...};
  std::array<ptx::Type, (size_t{!std::is_same_v<S, Imm>} + ... + 1)> types{};
  for (size_t i = 0; i < types.size(); ++i) types[i] = kAll[i];
  return types;
}

template <auto Meaning>
void emit_simd(Decoder& decoder, Semantics semantics = kMix, uint64_t imm = 0) {
  emit_in_order(decoder, simd<Meaning>(), semantics, operand_types(Meaning), imm);
}

template <auto Meaning>
void emit_scalar(Decoder& decoder, Semantics semantics = kMix, uint64_t imm = 0) {
  emit_in_order(decoder, scalar<Meaning>(), semantics, operand_types(Meaning), imm);
}

}  // namespace wg::engine
