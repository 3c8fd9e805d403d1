// Instructions that are meant to change how fast a GPU runs: caches, sleeping and launch overlap.
#include "engine/isa/memory_ops.h"
#include "engine/isa/table.h"
#include "engine/isa/values.h"
#include "memory/storage.h"

namespace wg::engine {
namespace {

const Instr* run_sleep(Context& context, const Instr* instr) {
  constexpr uint64_t kLongestSleep = 1'000'000;  // PTX ISA, "nanosleep"
  context.worker->idle_cycles += std::min(context.value(instr->op[0], first_lane(context.active)), kLongestSleep);
  return instr + 1;
}

/// A prefetch of an invalid address is no error, so nothing is checked.
void decode_cache_control(Decoder& decoder) {
  decoder.skip({"global", "local", "const", "param", "L1", "L2", "tensormap"});
  skip_cache_hints(decoder);
  decoder.skip_operands();
}

void decode_create_policy(Decoder& decoder) {
  decoder.skip({"global", "range", "fractional", "cvt", "L2"});
  skip_cache_hints(decoder);
  decoder.skip_operands(1);
  const ptx::Type type = decoder.take_type();
  emit_resize(decoder.builder(), decoder.result(0, type), decoder.constant(0, Width::k64), type);  // a policy is opaque
}

const Instr* run_discarded_value(Context& context, const Instr* instr) {
  broadcast(context, instr->op[0], UINT64_MAX / 0xff * memory::kUnwrittenByte);
  for (Observer& observer : observers_of(context, Event::kRegisters))
    observer.on_unspecified(context, context.frame->site(instr), instr->op[0], context.active, "discarded memory");
  return instr + 1;
}

/// PTX ISA, "discard": a weak write of an indeterminate value.
void decode_discard(Decoder& decoder) {
  constexpr int64_t kLineBytes = 128;
  MemoryOp op{.space = take_space(decoder), .element_bytes = 8};
  if (!decoder.take("L2") || decoder.integer(1) != kLineBytes) decoder.reject("it discards 128 bytes of the L2 cache");
  const Reg address = generic_address_of(decoder, decoder.operand(0), op.space);
  const Regs garbage(4, decoder.temporary(Width::k64));
  decoder.emit(&run_discarded_value, Opcode::kThreadValue, {garbage[0]}, {});
  for (; op.offset < kLineBytes; op.offset += 32) emit_store(decoder, op, address, garbage);
}

/// Here a launch starts only when those before it in its stream have ended, so only the checks care.
const Instr* run_grid_dependency(Context& context, const Instr* instr) {
  for (Observer& observer : observers_of(context, Event::kGridDependency))
    observer.on_grid_dependency(context, instr->imm != 0);
  return instr + 1;
}

void decode_grid_dependency(Decoder& decoder) {
  const auto action = decoder.take_one_of({"launch_dependents", "wait"});
  if (!action) decoder.reject("it must launch dependents or wait");
  decoder.emit(&run_grid_dependency, {Opcode::kFence, kDefined}, {}, {}, *action);
}

}  // namespace

void add_hints(InstructionTable& table) {
  table.add("nanosleep", [](Decoder& decoder) {
    decoder.emit(&run_sleep, Opcode::kHint, {}, {decoder.source(0, decoder.take_type())});
  });
  table.add({"prefetch", "prefetchu", "applypriority"}, decode_cache_control);
  table.add("discard", decode_discard);
  table.add("createpolicy", decode_create_policy);
  table.add("pmevent", [](Decoder& decoder) {
    decoder.skip({"mask"});
    decoder.skip_operands();
  });
  table.add("griddepcontrol", decode_grid_dependency);
}

}  // namespace wg::engine
