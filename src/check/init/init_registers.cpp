// InitChecker: registers and control flow.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "check/init/init_checker.h"

namespace wg::check {
namespace {

using engine::Control;
using engine::first_lane;
using engine::LaneMask;
using engine::lanes_of;
using engine::Row;
using Rule = engine::Flow::Rule;

constexpr uint32_t kOperationsBetweenLooks = 32;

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
                                 engine::Event::kStaging}
                   .with_accesses()),
      launch_(launch),
      origins_(init_state_of(launch.process).origins),
      flow_(origins_),
      findings_(launch.findings),
      follows_(launch.checks.init),
      strict_(launch.process.options.strict) {}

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
      RegisterShadow::of(*context.frame).taint(row, branch.lanes & here, branch.origin);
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
  }
  LaneMask tainted = 0;
  for (const Row row : instr.sources()) tainted |= shadow.tainted(row);
  tainted &= context.active;
  if (instr.flow.rule == Rule::kEffect) {
    if (tainted != 0 || detail.control() == Control::kLeave) follow_effect(context, warp, instr, detail, site);
    // An atomic's result may overwrite its operand, which the access still needs.
    for (const Row row : instr.results()) {
      if (std::ranges::count(instr.sources().subspan(std::min<size_t>(instr.source_count, 1)), row) == 0)
        shadow.clear(row, context.active);
    }
  } else if (tainted != 0 && instr.flow.rule != Rule::kDefined) {
    flow_.apply(context, instr, detail, site, tainted, shadow);
  } else {
    for (const Row row : instr.results()) shadow.clear(row, context.active);
  }
  if (guard_.lanes == 0) return;
  for (const Row row : instr.results()) shadow.taint(row, guard_.lanes, guard_.origin);
}

void InitChecker::follow_effect(const engine::Context& context, InitBlock::Warp& warp, const engine::Instr& instr,
                                const engine::Detail& detail, engine::Site site) {
  RegisterShadow& shadow = RegisterShadow::of(*context.frame);
  if (detail.control() == Control::kLeave) return shadow.clear_all(context.lanes);
  LaneMask decided = context.active;
  for (const InitBlock::TaintedBranch& branch : warp.tainted_branches) decided &= ~branch.lanes;
  for (size_t i = 0; i < std::min<size_t>(instr.source_count, 8); ++i) {
    const Row row = instr.sources()[i];
    const LaneMask lanes = shadow.tainted(row) & decided;
    if (lanes == 0) continue;
    const Origin origin = shadow.get(row, first_lane(lanes)).origin;
    if (detail.control() == Control::kBranch || detail.control() == Control::kTable) {
      const engine::BranchRegion& region = context.frame->function->region(site - context.frame->sites);
      warp.tainted_branches.push_back({context.frame, &region, lanes, origins_.computed(origin, site)});
    } else if (((instr.flow.steering >> i) & 1) != 0 && (lanes & ~guard_.lanes) != 0) {
      report_use({site, context.warp->index * engine::kWarpSize + first_lane(lanes), context.block->index}, origin,
                 "access", "is used in an address", engine::lane_count(lanes));
    }
  }
}

void InitChecker::report_use(engine::Where where, Origin origin, const char* role, std::string_view use,
                             uint64_t count) {
  findings_.add({report::Kind::kUninitializedRead, origins_.origins.root_of(origin), where.site}, where, count, [&] {
    report::Finding finding = origins_.origins.describe(origin);
    finding.message =
        fmt::format("a value {}from {} {}", (origin & kComputed) != 0 ? "computed " : "", finding.message, use);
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

void InitChecker::on_unspecified(engine::Context& context, engine::Site site, Row row, LaneMask lanes) {
  if (!follows_ || !state_of(*context.block).followed) return;
  const Origin origin = origins_.begin(
      site, 0, [] { return report::Finding{.message = "a shuffle of a lane that takes no part in it"}; });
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
