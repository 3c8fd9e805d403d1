#include "engine/simt/control.h"

#include <string>
#include <utility>

#include "engine/simt/barrier.h"
#include "engine/simt/worker.h"

namespace wg::engine {
namespace {

/// Whether the loop has just read the same flags as last time round, and changed nothing.
bool spins(Context& context) {
  const bool same = context.polled == context.warp->last_polled && !context.changed_memory;
  context.warp->spins_on_global = same && (context.polled & 1) != 0;
  context.worker->polled_global |= context.warp->spins_on_global;
  context.warp->last_polled = std::exchange(context.polled, 0);
  context.changed_memory = false;
  return same;
}

[[gnu::noinline]] const Instr* diverge(Context& context, const Instr* instr, const Instr* target, LaneMask taken) {
  const bool backward = target <= instr;
  const bool yields = backward && context.polled != 0 && spins(context);
  if (backward && context.fuel > 0) --context.fuel;
  if (taken != context.lanes) context.warp->park({context.frame, instr + 1, context.lanes & ~taken});
  context.warp->park({context.frame, target, taken, 0, yields ? Wait::kYielded : Wait::kReady});
  return leave_strand(context, instr);
}

template <bool Conditional, bool Negated, bool Backward>
const Instr* run_branch(Context& context, const Instr* instr) {
  LaneMask taken = context.lanes;
  if constexpr (Conditional) {
    taken &= Negated ? ~context.predicate(instr->op[0]) : context.predicate(instr->op[0]);
    if (taken == 0) return instr + 1;
  }
  const Instr* target = instr + static_cast<int64_t>(instr->imm);
  if (taken != context.lanes || (Backward && (context.polled != 0 || context.fuel <= 1))) {
    return diverge(context, instr, target, taken);
  }
  if constexpr (Backward) --context.fuel;
  return target;
}

template <bool Negated>
const Instr* run_guarded(Context& context, const Instr* instr) {
  const LaneMask active =
      context.lanes & (Negated ? ~context.predicate(instr->guard) : context.predicate(instr->guard));
  if (active == 0) return instr + 1;
  context.active = active;
  const Instr* next = instr->body(context, instr);
  context.active = context.lanes;
  return next;
}

template <bool Backward>
Handler branch_for(bool conditional, bool negated) {
  if (!conditional) return &run_branch<false, false, Backward>;
  return negated ? &run_branch<true, true, Backward> : &run_branch<true, false, Backward>;
}

}  // namespace

Handler branch_handler(bool conditional, bool negated, bool backward) {
  return backward ? branch_for<true>(conditional, negated) : branch_for<false>(conditional, negated);
}

Handler guard_handler(bool negated) { return negated ? &run_guarded<true> : &run_guarded<false>; }

void yield_after_poll(Context& context) {
  Warp& warp = *context.warp;
  if (context.changed_memory) {
    warp.last_polled = 0;
    warp.spins_on_global = false;
  }
  warp.polled_before_yield = context.polled;
  context.worker->polled_global |= warp.spins_on_global;
  yield_turn(context);
}

const Instr* run_table_branch(Context& context, const Instr* instr) {
  const Function& function = *context.frame->function;
  const std::vector<uint32_t>& table = function.tables[function.detail(instr).target];
  const uint32_t* index = context.row<uint32_t>(instr->op[0]);
  for (LaneMask left = context.lanes; left != 0;) {
    const uint32_t chosen = index[first_lane(left)];
    const LaneMask lanes = left & lanes_where([&](unsigned lane) { return index[lane] == chosen; });
    left &= ~lanes;
    if (chosen >= table.size()) {
      context.worker->abort({.kind = Fault::Kind::kBadCall, .where = where(context, instr, lanes), .address = chosen},
                            Outcome::kIllegalInstruction);
      break;
    }
    const Instr* target = &function.code[table[chosen]];
    if (target <= instr && context.fuel > 0) --context.fuel;
    context.warp->park({context.frame, target, lanes});
  }
  return leave_strand(context, instr);
}

void call(Context& context, const Instr* instr, LaneMask lanes, const Function& callee, uint32_t arguments) {
  Frame& caller = *context.frame;
  context.active = context.lanes = lanes;
  Frame* frame = context.worker->enter_frame(callee, instr, arguments);
  if (frame == nullptr) {
    context.worker->abort({.kind = Fault::Kind::kStackOverflow,
                           .where = where(context, instr, lanes),
                           .space = ptx::Space::kLocal,
                           .address = caller.depth},
                          Outcome::kStackOverflow);
    return;
  }
  // Recursion is a loop too, and must not keep the turn for ever.
  if (frame->depth > 16 && context.fuel > 0) --context.fuel;
  context.warp->park({frame, callee.code.data(), lanes});
  for (Observer& observer : observers_of(context, Event::kFrame)) observer.on_frame(*context.warp, *frame, lanes);
}

const Instr* run_return(Context& context, const Instr* instr) {
  Frame& frame = *context.frame;
  context.warp->park({frame.caller, frame.call + 1, context.lanes});
  context.worker->leave_frame(frame, context.lanes);
  return leave_strand(context, instr);
}

const Instr* run_exit(Context& context, const Instr* instr) {
  Warp& warp = *context.warp;
  const Where here = where(context, instr, context.lanes);
  for (Frame* frame = context.frame; frame->caller != nullptr; frame = frame->caller) {
    context.worker->leave_frame(*frame, context.lanes);
  }
  warp.root->lanes = warp.live &= ~context.lanes;
  warp.unsettled = warp.live != 0;
  if (warp.live != 0) return leave_strand(context, instr);
  context.block->exit = here;
  on_warp_exit(context);
  return leave_strand(context, instr);
}

const Instr* run_refusal(Context& context, const Instr* instr) {
  context.worker->grid.give_up(*instr->as<const std::string*>(), context.frame->site(instr));
  context.worker->fail(Outcome::kUnsupported);
  return leave_strand(context, instr);
}

}  // namespace wg::engine
