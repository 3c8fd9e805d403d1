// wgmma.fence, commit_group and wait_group.
#include <algorithm>

#include "engine/isa/async/async.h"

namespace wg::engine {
namespace {

const Instr* run_meeting(Context& /*context*/, const Instr* instr) { return instr + 1; }

const Instr* run_fence(Context& context, const Instr* instr) {
  for (Observer& observer : observers_of(context, Event::kFence))
    observer.on_fence(context, {.kind = Fence::Kind::kMatrixRegisters});
  return instr + 1;
}

const Instr* run_commit(Context& context, const Instr* instr) {
  ++context.warp->matrix_commits;
  for (Observer& observer : observers_of(context, Event::kAsyncGroup)) observer.on_commit(context, Agent::kMatrix);
  return instr + 1;
}

/// A wgmma is one operation of four warps, so it is not over before the slowest has issued it.
const Instr* run_wait(Context& context, const Instr* instr) {
  Warp& warp = *context.warp;
  const auto pending = static_cast<uint32_t>(instr->imm);
  const uint32_t done = warp.matrix_commits - std::min(warp.matrix_commits, pending);
  const std::vector<Warp>& warps = context.block->warps;
  const size_t first = warp.index / kWarpsInWarpgroup * kWarpsInWarpgroup;
  for (size_t other = first; other < std::min(first + kWarpsInWarpgroup, warps.size()); ++other) {
    if (warps[other].live == 0 || warps[other].matrix_commits >= done) continue;
    for (Observer& observer : observers_of(context, Event::kProgress))
      observer.on_blocked(context, instr,
                          [] { return "for the rest of the warpgroup to issue and commit the same wgmma"; });
    warp.park({context.frame, instr, context.lanes, 0, Wait::kYielded});
    return leave_strand(context, instr);
  }
  for (Observer& observer : observers_of(context, Event::kAsyncGroup))
    observer.on_wait(context, Agent::kMatrix, pending);
  return instr + 1;
}

void decode_matrix_group(Decoder& decoder) {
  decoder.skip({"sync", "aligned"});
  const auto action = decoder.take_one_of({"fence", "commit_group", "wait_group"});
  if (!action) decoder.reject();
  constexpr std::array<Handler, 3> kHandlers = {&run_fence, &run_commit, &run_meeting};
  decoder.emit_collective(kHandlers.at(*action), Opcode::kAsyncGroup, {}, {}, decoder.constant(kAllLanes, Width::k32),
                          *action);
  if (*action == 2)
    decoder.emit(&run_wait, {Opcode::kAsyncGroup, kEffect, effect::kParks}, {}, {},
                 static_cast<uint64_t>(decoder.integer(0)));
}

}  // namespace

void add_matrix_groups(InstructionTable& table) { table.add("wgmma", decode_matrix_group); }

}  // namespace wg::engine
