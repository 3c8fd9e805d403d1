// Gathers the lanes of a warp collective. From sm_70 on they may arrive at different times, and even at different
// instructions of the same kind (PTX ISA, "shfl.sync").
#include "engine/simt/collective.h"

#include <algorithm>

#include "engine/simt/worker.h"

namespace wg::engine {
namespace {

constexpr uint32_t kScratchRowBytes = 256;

void run_body(Context& context, const Instr& instr, const Detail& detail, Site site) {
  context.collective_site = site;
  if (detail.aligned && context.warp->live != kAllLanes) [[unlikely]] {
    // setmaxnreg acts on the warp, and takes nothing from its lanes.
    context.worker->misuse(
        {.kind = detail.opcode == Opcode::kHint ? Misuse::Kind::kTolerated : Misuse::Kind::kDescribed,
         .where = {site, context.warp->index * kWarpSize + first_lane(context.active), context.block->index},
         .text = "an instruction that needs all 32 lanes runs in a warp that lacks some",
         .help = "keep the whole warp alive, and guard only its loads and stores"});
  }
  for (Observer& observer : tracers_of(context)) observer.on_operation(context, instr, detail, site);
  instr.body(context, &instr);
}

void run_in_place(Context& context, const Instr* instr) {
  run_body(context, *instr, context.frame->function->detail(instr), context.frame->site(instr));
}

void copy_lanes(Context& context, Frame& to, Row to_row, Frame& from, Row from_row, LaneMask lanes) {
  Context source, target;
  enter(source, from);
  enter(target, to);
  for (const unsigned lane : lanes_of(lanes)) target.set_value(to_row, lane, source.value(from_row, lane));
  for (Observer& observer : observers_of(context, Event::kRegisters))
    observer.on_row_copy(to, to_row, from, from_row, lanes);
}

/// For strands at different instructions: their operands meet in the worker's scratch frame.
void run_in_scratch(Context& context, std::span<Strand* const> group) {
  const Strand& leader = *group.front();
  Frame& scratch = context.worker->scratch;
  Instr merged = *leader.pc;
  const size_t count = merged.result_count + merged.source_count;
  scratch.function = leader.frame->function;
  scratch.registers.resize(size_t{Instr::kInlineRows} * kScratchRowBytes / sizeof(CacheLine));
  for (uint32_t i = 0; i < count; ++i) merged.op[i] = Row(i * kScratchRowBytes, merged.op[i].width(), false);
  merged.rows = merged.op.data();
  for (const Strand* strand : group) {
    for (size_t i = merged.result_count; i < count; ++i) {
      copy_lanes(context, scratch, merged.op[i], *strand->frame, strand->pc->op[i], strand->lanes);
    }
  }
  enter(context, scratch);
  run_body(context, merged, leader.frame->function->detail(leader.pc), leader.frame->site(leader.pc));
  for (const Strand* strand : group) {
    for (size_t i = 0; i < merged.result_count; ++i) {
      copy_lanes(context, *strand->frame, strand->pc->op[i], scratch, merged.op[i], strand->lanes);
    }
  }
}

void run_group(Context& context, std::span<Strand* const> group) {
  const Strand& leader = *group.front();
  LaneMask lanes = 0;
  const Strand* elsewhere = nullptr;
  for (const Strand* strand : group) {
    lanes |= strand->lanes;
    if (strand->frame != leader.frame || strand->pc != leader.pc) elsewhere = strand;
  }
  const auto run_alone = [&](const Strand& strand, LaneMask active) {
    enter(context, *strand.frame);
    context.active = active;
    run_in_place(context, strand.pc);
  };
  if (elsewhere == nullptr) {
    run_alone(leader, lanes);
  } else if (leader.frame->function->detail(leader.pc).aligned) {
    context.worker->misuse({.kind = Misuse::Kind::kDivergentCollective,
                            .where = where(*context.warp, leader),
                            .other = where(*context.warp, *elsewhere)});
    for (const Strand* strand : group) run_alone(*strand, strand->lanes);
  } else {
    context.active = lanes;
    run_in_scratch(context, group);
  }
  for (Strand* strand : group) *strand = {strand->frame, strand->pc + 1, strand->lanes};
}

/// Reports lanes that are outside their own mask, or that name a lane beside them which has another mask.
void check_masks(Context& context, const Instr* instr, const uint32_t* masks, LaneMask group) {
  const uint32_t mask = masks[first_lane(group)];
  if (const LaneMask outside = group & ~mask; outside != 0) {
    context.worker->misuse({.kind = Misuse::Kind::kOutsideMask,
                            .where = where(context, instr, outside),
                            .count = lane_count(outside),
                            .value = mask});
  } else if (const LaneMask differing = mask & context.lanes & ~group; differing != 0) {
    context.worker->misuse({.kind = Misuse::Kind::kMaskMismatch,
                            .where = where(context, instr, group),
                            .other = where(context, instr, differing),
                            .count = lane_count(group),
                            .value = mask,
                            .other_value = masks[first_lane(differing)]});
  }
}

}  // namespace

const Instr* run_collective(Context& context, const Instr* instr) {
  Warp& warp = *context.warp;
  const Row members = instr->sources().back();
  const uint32_t* masks = context.row<uint32_t>(members);
  const LaneMask lanes = context.lanes;
  LaneMask complete = 0;
  if (members.constant() && (masks[0] & warp.live) == lanes) {
    complete = lanes;
  } else {
    for (LaneMask left = lanes; left != 0;) {
      const uint32_t mask = masks[first_lane(left)];
      const LaneMask group = left & lanes_where([&](unsigned lane) { return masks[lane] == mask; });
      left &= ~group;
      if ((mask & lanes) != group) check_masks(context, instr, masks, group);
      if ((mask & warp.live & ~lanes) == 0 || (group & ~mask) != 0) {
        complete |= group;
      } else {
        warp.park({context.frame, instr, group, mask, Wait::kCollective});
        warp.unsettled = true;
      }
    }
    if (complete != lanes) context.limit = nullptr;
    context.active = context.lanes = complete;
  }
  if (complete != 0) run_in_place(context, instr);
  return instr + 1;
}

void settle_collectives(Context& context) {
  Warp& warp = *context.warp;
  for (const Strand& first : warp.parked()) {
    if (first.wait != Wait::kCollective) continue;
    std::array<Strand*, kWarpSize> group{};
    size_t size = 0;
    LaneMask arrived = 0;
    for (Strand& other : warp.parked()) {
      if (other.wait == Wait::kCollective && other.key == first.key && other.pc->body == first.pc->body &&
          other.pc->imm == first.pc->imm) {
        group[size++] = &other;
        arrived |= other.lanes;
      }
    }
    if ((first.key & warp.live & ~arrived) == 0) run_group(context, {group.data(), size});
  }
}

}  // namespace wg::engine
