// Instructions that change only how fast a GPU runs: caches, sleeping, register budgets and launch overlap.
#include "engine/isa/memory_ops.h"
#include "engine/isa/table.h"
#include "engine/isa/values.h"

namespace wg::engine {
namespace {

const Instr* run_sleep(Context& context, const Instr* instr) {
  constexpr uint64_t kLongestSleep = 1'000'000;  // PTX ISA, "nanosleep"
  context.worker->idle_cycles += std::min(context.value(instr->op[0], first_lane(context.active)), kLongestSleep);
  return instr + 1;
}

/// A prefetch of an invalid address is no error, so nothing is checked.
void decode_cache_control(Decoder& decoder) {
  take_space(decoder);
  take_cache_hints(decoder);
  decoder.take_one_of({"L1", "L2", "tensormap"});
}

void decode_create_policy(Decoder& decoder) {
  take_space(decoder);
  take_cache_hints(decoder);
  decoder.take_one_of({"range", "fractional", "cvt"});
  decoder.take("L2");
  const ptx::Type type = decoder.take_type();
  emit_resize(decoder.builder(), decoder.result(0, type), decoder.constant(0, Width::k64), type);  // a policy is opaque
}

const Instr* run_meeting(Context& /*context*/, const Instr* instr) { return instr + 1; }

void decode_register_budget(Decoder& decoder) {
  constexpr int64_t kFewest = 24, kMost = 256;
  decoder.take_one_of({"inc", "dec"});
  decoder.take("sync");
  decoder.take("aligned");
  decoder.take_type();
  const int64_t count = decoder.integer(0);
  if (count < kFewest || count > kMost || count % 8 != 0)
    decoder.reject("the count must be a multiple of 8 from 24 to 256");
  decoder.emit_collective(&run_meeting, Opcode::kHint, {}, {}, decoder.constant(kAllLanes, Width::k32));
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
  table.add({"prefetch", "prefetchu", "applypriority", "discard"}, decode_cache_control);
  table.add("createpolicy", decode_create_policy);
  table.add("setmaxnreg", decode_register_budget);
  table.add("pmevent", [](Decoder& decoder) { decoder.take("mask"); });
  table.add("griddepcontrol", decode_grid_dependency);
}

}  // namespace wg::engine
