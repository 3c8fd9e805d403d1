// setmaxnreg. A block starts with the registers that its launch was given. A warp that shrinks or exits puts its own
// into a pool, and one that grows waits until the pool has enough (PTX ISA, "setmaxnreg").
#include <fmt/core.h>

#include "engine/isa/table.h"
#include "engine/simt/worker.h"

namespace wg::engine {
namespace {

const Instr* run_meeting(Context& /*context*/, const Instr* instr) { return instr + 1; }

/// `imm` is the new count.
const Instr* run_resize(Context& context, const Instr* instr) {
  const auto given = static_cast<int32_t>(context.worker->grid.spec.registers);
  if (given == 0) return instr + 1;
  Warp& warp = *context.warp;
  int32_t pool = 0;
  for (const Warp& other : context.block->warps) pool += other.live != 0 ? -other.extra_registers : given;
  const int32_t wanted = static_cast<int32_t>(instr->imm) - given - warp.extra_registers;
  if (wanted <= pool) {
    warp.extra_registers += wanted;
    return instr + 1;
  }
  const auto describe = [&] {
    return fmt::format("for {} more registers each, but the block started with {} and its pool has {} left", wanted,
                       given, pool);
  };
  for (Observer& observer : observers_of(context, Event::kProgress)) observer.on_blocked(context, instr, describe);
  warp.park({context.frame, instr, context.lanes, 0, Wait::kYielded});
  return leave_strand(context, instr);
}

void decode_register_budget(Decoder& decoder) {
  constexpr int64_t kFewest = 24, kMost = 256;
  if (!decoder.take_one_of({"inc", "dec"})) decoder.reject("it must increase or decrease");
  decoder.skip({"sync", "aligned", "u32"});
  const int64_t count = decoder.integer(0);
  if (count < kFewest || count > kMost || count % 8 != 0)
    decoder.reject("the count must be a multiple of 8 from 24 to 256");
  decoder.emit_collective(&run_meeting, Opcode::kHint, {}, {}, decoder.constant(kAllLanes, Width::k32));
  decoder.emit(&run_resize, {Opcode::kHint, effect::kParks}, {}, {}, static_cast<uint64_t>(count));
}

}  // namespace

void add_register_pool(InstructionTable& table) { table.add("setmaxnreg", decode_register_budget); }

}  // namespace wg::engine
