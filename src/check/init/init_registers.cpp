// InitChecker: registers and control flow.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "check/init/init_checker.h"
#include "engine/simt/worker.h"

namespace wg::check {
namespace {

using engine::Control;
using engine::first_lane;
using engine::LaneMask;
using engine::lanes_of;
using engine::Row;
using Rule = engine::Flow::Rule;

constexpr uint32_t kOperationsBetweenLooks = 32;
/// Unwritten memory makes a count of four thousand million, so a loop that goes on this long is ended.
constexpr uint32_t kMostUndefinedTurns = 1 << 16;
constexpr uint32_t kMostIdleTurns = 16;
constexpr std::string_view kDecidesWrite = "decides whether something is written";

bool is_clean(engine::Frame* frame) {
  for (; frame != nullptr; frame = frame->caller) {
    if (const auto* shadow = frame->attached.find<RegisterShadow>(); shadow != nullptr && !shadow->clean())
      return false;
  }
  return true;
}

}  // namespace

InitChecker::InitChecker(CheckedLaunch& launch)
    : Observer(engine::EventMask{engine::Event::kFrame, engine::Event::kRegisters, engine::Event::kBarrier,
                                 engine::Event::kStaging, engine::Event::kTensorMemory, engine::Event::kOnlyShadowed}
                   .with_accesses()),
      launch_(launch),
      origins_(init_state_of(launch.process).origins),
      flow_(origins_),
      findings_(launch.findings),
      follows_(launch.checks.init),
      strict_(launch.process.options.strict),
      reports_reads_(launch.process.options.reports_unwritten_reads) {}

void InitChecker::trace(engine::Context& context) const {
  if (!traces(*context.warp)) context.limit = nullptr;
  context.warp->traced_by |= self();
}

void InitChecker::on_frame(engine::Warp& warp, engine::Frame& frame, LaneMask lanes) {
  InitBlock& block = state_of(*warp.block);
  if (!follows_ || !block.followed) return;
  const engine::Function& function = *frame.function;
  if (auto* shadow = frame.attached.find<RegisterShadow>())
    shadow->clear_all(lanes == frame.lanes ? engine::kAllLanes : lanes);
  for (const auto& [row, first_read] : function.unset) {
    const Origin origin = origins_.begin(frame.sites + first_read, 0,
                                         [] { return report::Finding{.message = "a variable that was never set"}; });
    RegisterShadow::of(frame).taint(row, lanes, origin);
    warp.traced_by |= self();
  }
  undefine_stack(block.warps[warp.index].stacks, frame.local_base, frame.local_base + function.local_bytes,
                 lanes == warp.live ? engine::kAllLanes : lanes);
}

void InitChecker::on_stack_growth(engine::Context& context, uint32_t from) {
  InitBlock& block = state_of(*context.block);
  if (follows_ && block.followed)
    undefine_stack(block.warps[context.warp->index].stacks, from, context.frame->local_top, context.active);
}

void InitChecker::rejoin(const engine::Context& context, InitBlock::Warp& warp, const engine::Detail& detail,
                         engine::Site site) {
  const LaneMask here = detail.collective() ? context.active : context.lanes;
  for (InitBlock::TaintedBranch& branch : warp.tainted_branches) {
    if (branch.frame != context.frame ||
        (detail.control() != Control::kLeave && site != context.frame->sites + branch.region->rejoin))
      continue;
    // Whichever side a lane took, what either side writes now depends on the predicate.
    for (const Row row : branch.region->written)
      RegisterShadow::of(*context.frame).choose(row, branch.lanes & here, branch.origin);
    branch.lanes &= ~here;
  }
  std::erase_if(warp.tainted_branches, [](const InitBlock::TaintedBranch& branch) { return branch.lanes == 0; });
}

void InitChecker::on_operation(engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                               engine::Site site) {
  InitBlock::Warp& warp = state_of(*context.block).warps[context.warp->index];
  RegisterShadow& shadow = RegisterShadow::of(*context.frame);
  guard_.lanes = 0;
  if (!warp.tainted_branches.empty()) rejoin(context, warp, detail, site);
  if (shadow.clean()) {
    if (++clean_operations_ % kOperationsBetweenLooks != 0 || !warp.tainted_branches.empty() || detail.collective())
      return;
    const auto strand_is_clean = [](const engine::Strand& strand) { return is_clean(strand.frame); };
    if (is_clean(context.frame) && std::ranges::all_of(context.warp->parked(), strand_is_clean))
      context.warp->traced_by &= ~self();
    return;
  }
  if (const LaneMask unsure = detail.guarded ? shadow.tainted(instr.guard) & context.lanes : 0; unsure != 0) {
    guard_ = {&instr, unsure, origins_.computed(shadow.get(instr.guard, first_lane(unsure)).origin, site)};
    if (const LaneMask skipping = unsure & ~context.active; skipping != 0 && writes_visibly(detail))
      report_use(engine::where(context, &instr, skipping), guard_.origin, "write", kDecidesWrite,
                 engine::lane_count(skipping));
  }
  LaneMask tainted = 0;
  for (const Row row : instr.sources()) tainted |= shadow.tainted(row);
  tainted &= context.active;
  if (instr.flow.rule == Rule::kEffect) {
    const LaneMask chosen = detail.opcode == engine::Opcode::kLoad ? shadow.chosen(instr.sources()[0], tainted) : 0;
    const Origin chosen_origin = chosen != 0 ? shadow.get(instr.sources()[0], first_lane(chosen)).origin : 0;
    if (tainted != chosen || detail.control() == Control::kLeave) follow_effect(context, warp, instr, detail, site);
    // An atomic's result may overwrite its operand, which the access still needs.
    for (const Row row : instr.results()) {
      if (std::ranges::count(instr.sources().subspan(std::min<size_t>(instr.source_count, 1)), row) == 0)
        shadow.clear(row, context.active);
      shadow.taint(row, chosen, chosen_origin);
    }
  } else if (tainted != 0 && instr.flow.rule != Rule::kDefined) {
    flow_.apply(context, instr, detail, site, tainted, shadow);
  } else {
    for (const Row row : instr.results()) shadow.clear(row, context.active);
  }
  if (guard_.lanes == 0) return;
  for (const Row row : instr.results()) shadow.choose(row, guard_.lanes, guard_.origin);
}

void InitChecker::follow_effect(const engine::Context& context, InitBlock::Warp& warp, const engine::Instr& instr,
                                const engine::Detail& detail, engine::Site site) {
  RegisterShadow& shadow = RegisterShadow::of(*context.frame);
  if (detail.control() == Control::kLeave) return shadow.clear_all(context.lanes);
  if (detail.control() == Control::kBranch || detail.control() == Control::kTable)
    return follow_branch(context, warp, instr, detail, site);
  LaneMask decided = context.active;
  for (const InitBlock::TaintedBranch& branch : warp.tainted_branches) decided &= ~branch.lanes;
  for (size_t i = 0; i < std::min<size_t>(instr.source_count, 8); ++i) {
    const Row row = instr.sources()[i];
    const LaneMask lanes = shadow.tainted(row) & decided;
    if (lanes == 0) continue;
    const Origin origin = shadow.get(row, first_lane(lanes)).origin;
    if (((instr.flow.steering >> i) & 1) != 0 && (lanes & ~guard_.lanes) != 0) {
      report_use({site, context.warp->index * engine::kWarpSize + first_lane(lanes), context.block->index}, origin,
                 "access",
                 detail.effects.has(engine::effect::kDeviceRuntime) ? kPassedToRuntime : "is used in an address",
                 engine::lane_count(lanes));
      findings_.excuse_faults(context.frame->sites + detail.line_leader);
    }
  }
}

void InitChecker::follow_branch(const engine::Context& context, InitBlock::Warp& warp, const engine::Instr& instr,
                                const engine::Detail& detail, engine::Site site) {
  const RegisterShadow& shadow = RegisterShadow::of(*context.frame);
  const engine::Function& function = *context.frame->function;
  const Row condition = instr.sources()[0];
  const LaneMask unsure = shadow.tainted(condition) & context.active;
  LaneMask lanes = unsure;
  for (InitBlock::TaintedBranch& outer : warp.tainted_branches) {
    if ((outer.lanes & lanes) == 0) continue;
    lanes &= ~outer.lanes;
    count_turn(context, outer, site);
  }
  if (lanes == 0) return;
  const uint32_t at = site - context.frame->sites;
  const Origin origin = origins_.computed(shadow.get(condition, first_lane(lanes)).origin, site);
  warp.tainted_branches.push_back({context.frame, &function.region(at), lanes, origin});
  if (detail.control() != Control::kBranch) return;

  const auto [known, added] = writing_sides_.try_emplace(site);
  if (added) known->second = find_writing_sides(function, at, shadow, first_lane(lanes));
  const WritingSides writes = known->second;
  const LaneMask taken = context.predicate(condition) ^ (detail.guard_negated ? engine::kAllLanes : 0);
  // A loop that has made its writes has left them undefined already.
  const LaneMask skipping =
      writes.taken == writes.not_taken || detail.target <= at ? 0 : lanes & (writes.taken ? ~taken : taken);
  if (skipping != 0)
    report_use(engine::where(context, &instr, skipping), origin, "branch", kDecidesWrite, engine::lane_count(skipping));
}

void InitChecker::count_turn(const engine::Context& context, InitBlock::TaintedBranch& loop, engine::Site site) {
  loop.idle_turns = context.polled != 0 && !context.changed_memory ? loop.idle_turns + 1 : 0;
  const bool endless = ++loop.turns == kMostUndefinedTurns;
  if (!endless && loop.idle_turns != kMostIdleTurns) return;
  report_use({site, context.warp->index * engine::kWarpSize + first_lane(loop.lanes), context.block->index},
             loop.origin, "branch", "decides how long a loop runs", 1);
  if (endless) context.worker->fail(engine::Outcome::kDeadlock);
}

void InitChecker::report_use(engine::Where where, Origin origin, const char* role, std::string_view use,
                             uint64_t count) {
  findings_.add({origins_.origins.kind_of(origin), origins_.origins.root_of(origin) | (origin & kDoubtful), where.site},
                where, count, [&] {
                  report::Finding finding = origins_.origins.describe(origin);
                  finding.message = fmt::format("a value {}from {} {}", (origin & kComputed) != 0 ? "computed " : "",
                                                finding.message, use);
                  finding.sites.insert(finding.sites.begin(), findings_.site(role, where, "used"));
                  return finding;
                });
}

LaneMask InitChecker::controlled_lanes(const engine::Context& context, const InitBlock::Warp& warp,
                                       const engine::Instr* instr) const {
  LaneMask lanes = traces(*context.warp) && guard_.instr == instr ? guard_.lanes : 0;
  for (const InitBlock::TaintedBranch& branch : warp.tainted_branches) lanes |= branch.lanes;
  return lanes;
}

Origin InitChecker::control_of(const engine::Context& context, const InitBlock::Warp& warp, const engine::Instr* instr,
                               unsigned lane) const {
  for (const InitBlock::TaintedBranch& branch : warp.tainted_branches) {
    if (engine::has_lane(branch.lanes, lane)) return branch.origin;
  }
  return engine::has_lane(controlled_lanes(context, warp, instr), lane) ? guard_.origin : 0;
}

void InitChecker::on_unspecified(engine::Context& context, engine::Site site, Row row, LaneMask lanes,
                                 const char* source) {
  if (!follows_ || !state_of(*context.block).followed) return;
  const Origin origin = origins_.begin(site, 0, [&] { return report::Finding{.message = source}; });
  RegisterShadow::of(*context.frame).taint(row, lanes, origin);
  trace(context);
}

void InitChecker::follow_block_vote(engine::Block& block, uint32_t barrier) {
  const auto for_each_voter = [&](auto visit) {
    for (engine::Warp& warp : block.warps) {
      for (const engine::Strand& strand : warp.parked()) {
        if (strand.wait == engine::Wait::kBarrier && strand.key == barrier && strand.pc->result_count != 0)
          visit(warp, strand, RegisterShadow::of(*strand.frame));
      }
    }
  };
  Origin origin = 0;
  for_each_voter([&](engine::Warp&, const engine::Strand& strand, const RegisterShadow& shadow) {
    const Row vote = strand.pc->sources().back();
    if (const LaneMask unsure = shadow.tainted(vote) & strand.lanes; unsure != 0)
      origin = origins_.computed(shadow.get(vote, first_lane(unsure)).origin, strand.frame->site(strand.pc));
  });
  if (origin == 0) return;
  for_each_voter([&](engine::Warp& warp, const engine::Strand& strand, RegisterShadow& shadow) {
    shadow.taint(strand.pc->results()[0], strand.lanes, origin);
    warp.traced_by |= self();
  });
}

void InitChecker::on_row_copy(engine::Frame& to, Row to_row, engine::Frame& from, Row from_row, LaneMask lanes) {
  for (const unsigned lane : lanes_of(lanes))
    RegisterShadow::of(to).set(to_row, lane, RegisterShadow::of(from).get(from_row, lane));
}

}  // namespace wg::check
