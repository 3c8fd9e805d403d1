// One warp's turn: the strand that is furthest behind runs until it meets another, waits, or spins.
#include <algorithm>
#include <utility>

#include "engine/run/scheduler.h"
#include "engine/simt/barrier.h"
#include "engine/simt/collective.h"

namespace wg::engine {
namespace {

/// After this many turns in one loop, a strand lets the rest of its warp go first, in case it waits for them.
constexpr uint32_t kTurnsBeforeYield = 256;

bool is_behind(const Strand& a, const Strand& b) {
  const Frame* frame_a = a.frame;
  const Frame* frame_b = b.frame;
  const Instr* at_a = a.pc;
  const Instr* at_b = b.pc;
  while (frame_a != frame_b) {
    const bool lift_a = frame_a->depth >= frame_b->depth;
    const Frame*& deeper = lift_a ? frame_a : frame_b;
    (lift_a ? at_a : at_b) = deeper->call;
    deeper = deeper->caller;
  }
  // Lanes that are about to make a call are behind those that are in it.
  return at_a != at_b ? at_a < at_b : a.frame->depth < b.frame->depth;
}

/// The first operation of `frame` that lanes may not run before `other` has caught up; null if there is none.
const Instr* meeting_point(const Frame& frame, const Strand& other) {
  if (other.frame == &frame) return other.pc;
  for (const Frame* inner = other.frame; inner->depth > frame.depth; inner = inner->caller) {
    if (inner->caller == &frame) return inner->call + 1;
  }
  return nullptr;
}

}  // namespace

[[gnu::always_inline]] inline const Instr* Scheduler::pick_strand(Warp& warp) {
  if (warp.strand_count > 1) return pick_among_strands(warp);
  const Strand& only = warp.strands[0];
  if (warp.strand_count == 0 || only.wait != Wait::kReady) return nullptr;
  warp.strand_count = 0;
  Context& context = worker.context;
  enter(context, *only.frame);
  context.active = context.lanes = only.lanes;
  context.limit = std::to_address(only.frame->function->code.end());
  return only.pc;
}

const Instr* Scheduler::pick_among_strands(Warp& warp) {
  const Strand* best = nullptr;
  for (const Strand& strand : warp.parked()) {
    if (strand.wait == Wait::kReady && (best == nullptr || is_behind(strand, *best))) best = &strand;
  }
  if (best == nullptr) return nullptr;
  Frame& frame = *best->frame;
  const Instr* pc = best->pc;
  LaneMask lanes = best->lanes;
  warp.remove(static_cast<uint32_t>(best - warp.strands.data()));
  const Instr* limit = frame.function->code.data() + frame.function->code.size();
  for (uint32_t i = warp.strand_count; i-- > 0;) {
    const Strand& other = warp.strands[i];
    if (other.wait != Wait::kReady) continue;
    if (other.frame == &frame && other.pc == pc) {
      lanes |= other.lanes;
      warp.remove(i);
    } else if (const Instr* meeting = meeting_point(frame, other); meeting != nullptr && meeting > pc) {
      limit = std::min(limit, meeting);
    }
  }
  Context& context = worker.context;
  enter(context, frame);
  context.active = context.lanes = lanes;
  context.limit = limit;
  return pc;
}

const Instr* Scheduler::run_watched(const Instr* pc, uint64_t& count) {
  Context& context = worker.context;
  const Frame& frame = *context.frame;
  for (; pc < context.limit; ++count) {
    const Instr* const instr = pc;
    const Detail& detail = frame.function->detail(instr);
    LaneMask active = context.lanes;
    if (detail.guarded) active &= context.predicate(instr->guard) ^ (detail.guard_negated ? kAllLanes : 0);
    for (Observer& observer : observers_of(context, Event::kStep)) observer.on_step(context, instr, active);
    // A collective is announced when it really runs, which may be later and for more lanes.
    if (!detail.collective()) {
      context.active = active;
      for (Observer& observer : tracers_of(context)) observer.on_operation(context, *instr, detail, frame.site(instr));
      context.active = context.lanes;
    }
    pc = instr->run(context, instr);
    for (Observer& observer : observers_of(context, Event::kStepEnd))
      observer.on_step_end(context, frame, instr, active);
  }
  return pc;
}

bool Scheduler::run_warp(Warp& warp) {
  Context& context = worker.context;
  context.warp = &warp;
  context.polled = std::exchange(warp.polled_before_yield, 0);
  context.changed_memory = false;
  while (const Instr* pc = pick_strand(warp)) {
    const unsigned width = lane_count(context.lanes);
    uint64_t count = 0;
    if (warp.traced_by != 0 || stepping_) [[unlikely]] {
      pc = run_watched(pc, count);
    } else {
      do {
        pc = pc->run(context, pc);
        ++count;
      } while (pc < context.limit);
    }
    worker.operations += count;
    worker.thread_operations += count * width;
    if (context.lanes != 0) warp.park({context.frame, pc, context.lanes});
    const bool out_of_fuel = context.fuel == 0;
    if (out_of_fuel && warp.strand_count > 1 && (probe_ != 0 || ++warp.long_turns % kTurnsBeforeYield == 0)) {
      Strand& looping = warp.strands[warp.strand_count - 1];
      if (looping.wait == Wait::kReady) looping.wait = Wait::kYielded;
    }
    if (std::exchange(warp.unsettled, false)) {
      settle_barriers(context);
      settle_collectives(context);
    }
    if (out_of_fuel) return false;
  }
  bool spins = false;
  for (Strand& strand : warp.parked()) {
    if (strand.wait != Wait::kYielded) continue;
    strand.wait = Wait::kReady;
    spins = true;
  }
  if (!spins) warp.block->ready_warps &= ~lane_bit(warp.index);
  return spins;
}

}  // namespace wg::engine
