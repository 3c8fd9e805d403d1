// Copies, and the values of names: what the decoder needs to put any operand into a register.
#pragma once

#include "engine/isa/function_builder.h"
#include "engine/isa/lane_handlers.h"

namespace wg::engine {

/// Copies between rows of any widths. `type` says how many bits of `from` count, and how they extend.
void emit_resize(FunctionBuilder& builder, Reg to, Reg from, ptx::Type type);
void emit_inverse(FunctionBuilder& builder, Reg to, Reg from);
void emit_stack_address(FunctionBuilder& builder, Reg to, StackSlot slot);
/// A new register that holds the integer `from` plus `addend`.
Reg emit_sum(FunctionBuilder& builder, Reg from, int64_t addend);

/// The value of a special register, or the address of a symbol. `wanted` is the width that the instruction expects.
Reg named_value(FunctionBuilder& builder, const ptx::Operand& operand, Width wanted);

/// See short_addresses.h.
constexpr bool has_short_addresses(ptx::Space space) {
  return space == ptx::Space::kLocal || space == ptx::Space::kParam;
}

inline uint64_t displace(uint64_t address, Imm by) { return address + by.bits; }

}  // namespace wg::engine
