#include "engine/isa/values.h"

#include <fmt/core.h>

#include "engine/isa/special_registers.h"
#include "engine/simt/addresses.h"
#include "engine/simt/threads.h"
#include "support/error.h"

namespace wg::engine {
namespace {

template <class To, class From>
To convert(From value) {
  return static_cast<To>(value);
}

uint32_t displace_short(uint32_t address, Imm by) { return static_cast<uint32_t>(address + by.bits); }

const Instr* run_move_predicate(Context& context, const Instr* instr) {
  context.set_predicate(instr->op[0], context.predicate(instr->op[1]) ^ static_cast<LaneMask>(instr->imm));
  return instr + 1;
}

template <class T>
const Instr* run_shared_address(Context& context, const Instr* instr) {
  broadcast(context, instr->op[0], static_cast<T>(instr->imm + (context.block->rank << shared_address::kRankShift)));
  return instr + 1;
}

struct StackAddress {
  uint32_t offset : 31, incoming : 1;
  uint32_t size;

  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto slot = instr->as<StackAddress>();
    const uint32_t base = slot.incoming != 0 ? context.frame->arguments : context.frame->local_base;
    broadcast(context, instr->op[0], local_address::make(base + slot.offset, slot.size));
    return instr + 1;
  }
};

}  // namespace

void emit_stack_address(FunctionBuilder& builder, Reg to, StackSlot slot) {
  const StackAddress address{slot.offset, slot.incoming ? 1U : 0U, slot.size};
  builder.emit(simd_handler<StackAddress>(), Opcode::kThreadValue, {to}, {}, std::bit_cast<uint64_t>(address));
}

void emit_resize(FunctionBuilder& builder, Reg to, Reg from, ptx::Type type) {
  if (to.width == Width::kPred) {
    builder.emit(&run_move_predicate, Opcode::kCopy, {to}, {from});
    return;
  }
  Handler handler = nullptr;
  if (from.width == Width::k64) {
    handler = to.width == Width::k64 ? simd<convert<uint64_t, uint64_t>>() : simd<convert<uint32_t, uint64_t>>();
  } else if (to.width != Width::k64) {
    handler = simd<convert<uint32_t, uint32_t>>();
  } else if (ptx::is_signed(type)) {
    handler = simd<convert<int64_t, int32_t>>();  // narrow signed results already fill their row
  } else {
    handler = ptx::bits_of(type) <= 16 ? scalar<convert<uint64_t, uint16_t>>() : simd<convert<uint64_t, uint32_t>>();
  }
  builder.emit(handler, to.width == Width::k64 && from.width != Width::k64 ? Opcode::kExtend : Opcode::kCopy, {to},
               {from});
}

void emit_inverse(FunctionBuilder& builder, Reg to, Reg from) {
  builder.emit(&run_move_predicate, kBitwise, {to}, {from}, kAllLanes);
}

Reg emit_sum(FunctionBuilder& builder, Reg from, int64_t addend) {
  const Reg sum = builder.temporary(from.width);
  builder.emit(from.width == Width::k64 ? scalar<displace>() : scalar<displace_short>(), Opcode::kAddImmediate, {sum},
               {from}, static_cast<uint64_t>(addend));
  return sum;
}

Reg named_value(FunctionBuilder& builder, const ptx::Operand& operand, Width wanted) {
  if (const auto width =
          operand.kind == ptx::Operand::Kind::kName ? special_register_width(operand.name) : std::nullopt) {
    const Reg value = builder.temporary(*width);
    emit_special_register(builder, value, operand.name);
    return operand.value == 0 ? value : emit_sum(builder, value, operand.value);
  }
  const auto symbol = builder.symbol(operand);
  if (!symbol) throw Unsupported(fmt::format("nothing defines `{}`", operand.name));
  if (wanted != Width::k64 && symbol->space != ptx::Space::kShared && !has_short_addresses(symbol->space))
    throw Unsupported("a 32-bit address of global or constant memory");
  builder.expose_parameter(*symbol);
  const auto offset = static_cast<uint64_t>(operand.value);
  if (symbol->space == ptx::Space::kShared && builder.linkage().names_blocks()) {
    const Reg address = builder.temporary(wanted);
    builder.emit(wanted == Width::k64 ? &run_shared_address<uint64_t> : &run_shared_address<uint32_t>,
                 Opcode::kBlockValue, {address}, {}, symbol->address + offset);
    return address;
  }
  if (!symbol->slot) return builder.constant(symbol->address + offset, wanted);
  const Reg address = builder.temporary(Width::k64);
  emit_stack_address(builder, address, *symbol->slot);
  return offset == 0 ? address : emit_sum(builder, address, operand.value);
}

}  // namespace wg::engine
