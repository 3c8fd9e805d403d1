#include "engine/isa/control_flow.h"

#include <fmt/core.h>

#include "engine/isa/builtins.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/runtime_calls.h"
#include "engine/isa/table.h"
#include "engine/simt/control.h"
#include "support/demangle.h"
#include "support/error.h"

namespace wg::engine {
namespace {

using Kind = ptx::Operand::Kind;

const ptx::Label& label_of(Decoder& decoder, size_t operand) {
  if (decoder.operand(operand).kind != Kind::kLabel) decoder.reject("the label is not defined");
  return decoder.builder().body().labels[decoder.operand(operand).index];
}

void decode_branch(Decoder& decoder) {
  decoder.skip({"uni"});
  label_of(decoder, 0);
  decoder.builder().emit_jump(decoder.operand(0).index);
}

void decode_table_branch(Decoder& decoder) {
  decoder.skip({"uni", "idx"});
  const ptx::Label& table = label_of(decoder, 1);
  if (table.targets.empty()) decoder.reject("the label names no list of targets");
  decoder.builder().emit_table(&run_table_branch, decoder.source(0, ptx::Type::kU32), table.targets);
}

const Instr* run_call(Context& context, const Instr* instr) {
  const auto op = instr->as<CallOp>();
  call(context, instr, context.lanes, context.worker->grid.program.functions[op.callee], op.arguments);
  return leave_strand(context, instr);
}

const Instr* run_indirect_call(Context& context, const Instr* instr) {
  const auto& functions = context.worker->grid.program.by_address;
  const uint64_t* targets = context.row<uint64_t>(instr->op[0]);
  for (LaneMask left = context.lanes; left != 0;) {
    const uint64_t target = targets[first_lane(left)];
    const LaneMask lanes = left & lanes_where([&](unsigned lane) { return targets[lane] == target; });
    left &= ~lanes;
    const auto callee = functions.find(target);
    if (callee == functions.end()) {
      context.worker->abort({.kind = Fault::Kind::kBadCall, .where = where(context, instr, lanes), .address = target},
                            Outcome::kIllegalInstruction);
      break;
    }
    call(context, instr, lanes, *callee->second, instr->as<CallOp>().arguments);
  }
  return leave_strand(context, instr);
}

void emit_call(Decoder& decoder, const ptx::Operand& target, const CallSlots& slots, uint32_t area) {
  FunctionBuilder& builder = decoder.builder();
  if (target.kind == Kind::kRegister) {
    const Reg address = decoder.source(target, ptx::Type::kU64);
    builder.emit(&run_indirect_call, {Opcode::kCall, addressed_by(1)}, {}, {address},
                 std::bit_cast<uint64_t>(CallOp{0, area}));
  } else if (const auto symbol = builder.symbol(target); symbol && symbol->callee) {
    builder.emit(&run_call, Opcode::kCall, {}, {}, std::bit_cast<uint64_t>(CallOp{*symbol->callee, area}));
  } else if (!emit_builtin(decoder, target.name, slots) && !emit_runtime_call(decoder, target.name, slots)) {
    const bool of_runtime = target.name.starts_with("cuda") || target.name.starts_with("__cuda");
    decoder.reject(fmt::format(
        "`{}` {}", demangle(target.name),
        of_runtime ? "is a call of the device runtime that is not supported" : "has no PTX in this program"));
  }
}

/// Of one register, or of a vector's.
void move_registers(FunctionBuilder& builder, bool store, StackSlot slot, const ptx::Operand& value) {
  if (value.kind == Kind::kRegister) return emit_stack_move(builder, store, slot, builder.reg(value.index));
  for (const ptx::Operand& element : value.items) {
    if (element.kind != Kind::kRegister) throw Unsupported("a vector of constants as an argument");
    const auto bytes = static_cast<uint8_t>(ptx::bytes_of(builder.body().registers[element.index].type));
    emit_stack_move(builder, store, slot, builder.reg(element.index), bytes);
    slot.offset += bytes;
  }
}

bool is_in_registers(const ptx::Operand& value) { return value.kind == Kind::kRegister || value.kind == Kind::kVector; }

/// A constant is passed as 64 bits.
uint32_t declared_bytes_of(const FunctionBuilder& builder, const ptx::Operand& value) {
  if (value.kind == Kind::kVariable) return static_cast<uint32_t>(builder.body().variables[value.index].size);
  return value.kind == Kind::kRegister ? ptx::bytes_of(builder.body().registers[value.index].type) : sizeof(uint64_t);
}

void decode_call(Decoder& decoder) {
  decoder.skip({"uni"});
  FunctionBuilder& builder = decoder.builder();
  const CallOperands call(decoder.statement());
  decoder.skip_operands();
  const auto area = builder.frame().argument_area(decoder.statement());
  if (call.target == nullptr || !area) decoder.reject("its arguments cannot be laid out");
  CallSlots slots;
  uint32_t offset = *area;
  for (size_t i = 0; i < call.values.size(); ++i) {
    const ptx::Operand& value = *call.values[i];
    const StackSlot slot{false, offset, builder.frame().room_for(value)};
    (i < call.result_count ? slots.results : slots.arguments).push_back(slot);
    slots.declared_bytes.push_back(declared_bytes_of(builder, value));
    offset += slot.size;
    if (i < call.result_count || value.kind == Kind::kVariable) continue;
    if (is_in_registers(value)) {
      move_registers(builder, true, slot, value);
    } else {
      emit_stack_move(builder, true, slot, decoder.source(value, ptx::Type::kB64));
    }
  }
  emit_call(decoder, *call.target, slots, *area);
  for (size_t i = 0; i < call.result_count; ++i) {
    if (is_in_registers(*call.values[i])) move_registers(builder, false, slots.results[i], *call.values[i]);
  }
}

const Instr* run_trap(Context& context, const Instr* instr) {
  for (const auto& observer : context.worker->grid.observers) {
    observer->on_assertion(where(context, instr, context.lanes), lane_count(context.lanes), {});
  }
  context.worker->fail(Outcome::kTrap);
  return leave_strand(context, instr);
}

/// Parameters and results that are declared in .reg space travel on the stack like the others.
void move_register_parameters(FunctionBuilder& builder, bool results) {
  for (const auto& [variable, registers] : builder.body().register_parameters) {
    const auto slot = builder.frame().slot(variable);
    if (!slot) throw InputError("a kernel's parameters must be in .param space");
    if ((variable < builder.function().results.size()) == results) move_registers(builder, results, *slot, registers);
  }
}

}  // namespace

void emit_entry(FunctionBuilder& builder) { move_register_parameters(builder, false); }

void emit_return(FunctionBuilder& builder) {
  move_register_parameters(builder, true);
  builder.emit(builder.function().kernel ? &run_exit : &run_return, Opcode::kLeave, {}, {});
}

void add_control_flow(InstructionTable& table) {
  table.add("bra", decode_branch);
  table.add("brx", decode_table_branch);
  table.add("call", decode_call);
  table.add("ret", [](Decoder& decoder) {
    decoder.skip({"uni"});
    emit_return(decoder.builder());
  });
  table.add("exit", [](Decoder& decoder) { decoder.emit(&run_exit, Opcode::kLeave, {}, {}); });
  // With no debugger attached, a breakpoint ends the launch as a trap does.
  table.add({"trap", "brkpt"}, [](Decoder& decoder) { decoder.emit(&run_trap, Opcode::kAbort, {}, {}); });
}

}  // namespace wg::engine
