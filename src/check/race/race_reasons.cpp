// RaceChecker: who made two accesses that race, and what is missing between them.
#include "check/race/race_checker.h"
#include "engine/simt/worker.h"

namespace wg::check {

using engine::Agent;
using engine::Use;

Race RaceChecker::describe(const Current& current, const Record& older, uint32_t offset, unsigned lane,
                           unsigned other_lane) const {
  const engine::Context& context = *current.context;
  const engine::Access& access = *current.access;
  const engine::Grid& grid = context.worker->grid;
  const auto side = [&](const Record& record, uint32_t warp, unsigned in_lane) {
    const Family::Member* kin = record.block < first_block_ ? &launch_.kin->family->member_of(record.block) : nullptr;
    const engine::LaunchSpec& spec = kin != nullptr ? kin->spec : grid.spec;
    const uint32_t number = record.block - (kin != nullptr ? kin->first_block : first_block_);
    const Dim3 shape = spec.cluster, clusters = {spec.grid.x / shape.x, spec.grid.y / shape.y, spec.grid.z / shape.z};
    const Dim3 corner = clusters.position(number / shape.volume()), inside = shape.position(number % shape.volume());
    const Dim3 block = {corner.x * shape.x + inside.x, corner.y * shape.y + inside.y, corner.z * shape.z + inside.z};
    return Race::Side{{record.site, warp * engine::kWarpSize + in_lane, spec.grid.index(block)},
                      record.use,
                      actors::agent_of(record.actor),
                      record.strong,
                      record.scope,
                      engine::is_volatile(record.trait),
                      kin != nullptr ? &spec : nullptr};
  };
  const auto [agent, other_warp] = actors::identity_of(older.actor);
  Race race{.earlier = side(older, other_warp, other_lane),
            .later = side(current.record, current.warp, lane),
            .offset = offset};
  race.later.where.block = context.block->index;
  race.bytes = access.issuers != 0 ? 0 : access.bytes;
  race.converged = context.active == context.warp->live;
  if (access.op.space == ptx::Space::kShared) {
    race.variable = engine::variable_at(grid.shared, offset);
    if (race.variable != nullptr) race.offset -= race.variable->offset;
  } else {
    race.allocation = access.allocation;
    race.offset += access.origin;
  }
  const bool same_block = older.block == current.state->order->id();
  // Counted from the last barrier, and round a loop if need be, the code's order is the program's.
  const engine::Frame& frame = *context.frame;
  const auto in_frame = [&](engine::Site site) { return site - frame.sites < frame.function->code.size(); };
  const engine::Site barrier = current.state->last_barrier;
  const engine::Site start =
      in_frame(barrier) ? frame.line_site(&frame.function->code[barrier - frame.sites]) : frame.sites;
  const bool comparable = in_frame(older.site) && same_block && older.actor != current.warp &&
                          agent == Agent::kThread && access.op.agent == Agent::kThread;
  race.reversed = comparable && current.record.site - start < older.site - start;
  if (comparable || (older.actor == current.warp && same_block && in_frame(older.site))) race.frame = &frame;
  race.reason = find_reason(current, older, lane, other_lane);
  return race;
}

Race::Reason RaceChecker::find_reason(const Current& current, const Record& older, unsigned lane,
                                      unsigned other_lane) const {
  using Reason = Race::Reason;
  const Record& record = current.record;
  const BlockOrder& order = *current.state->order;
  const bool same_block = older.block == order.id(), same_warp = same_block && older.actor == current.warp;
  if (older.use == Use::kAtomic && record.use == Use::kAtomic && !older.strong) return Reason::kUnorderedSum;
  if (older.block < first_block_ && !(older.strong && record.strong)) {
    const engine::LaunchSpec& other = launch_.kin->family->member_of(older.block).spec;
    const engine::Launcher& launcher = *launch_.findings.spec().launcher;
    return other.number == launcher.number ? Reason::kParent : Reason::kOtherGrid;
  }
  if (actors::agent_of(older.actor) != Agent::kThread) return Reason::kInFlight;
  if (older.strong && record.strong) return Reason::kNarrowScope;
  if (engine::has_lane(order.pending_for(current.warp, lane, older.stamp()), other_lane)) return Reason::kNoAcquire;
  // Nothing had written what was read, so the reader has not released the memory too soon: it has come too soon.
  if (current.access->op.agent == Agent::kMbarrier && older.reads() && older.skip == 0) return Reason::kBeforeCopy;

  const Record& read = older.reads() ? older : record;
  const Record& write = older.reads() ? record : older;
  if (read.trait == engine::Trait::kUnpolled && write.strong) {
    const bool shared = current.access->op.space == ptx::Space::kShared;
    const bool lanes_collide =
        write.pattern == Record::kNotLinear && (write.lanes & read.lanes & (write.lanes - 1)) != 0;
    if (same_warp && write.use == Use::kWrite && older.reads() && lanes_collide) return Reason::kLostUpdate;
    if (same_warp) return Reason::kLockstep;
    if (!shared && !engine::is_volatile(write.trait)) return Reason::kSampled;
    if (shared && program_.effects.has(engine::effect::kSpins)) return Reason::kVolatileFlag;
  }
  const engine::Frame& frame = *current.context->frame;
  const uint32_t load = older.site - frame.sites;
  if (same_warp && current.context->worker->grid.spec.block.volume() <= engine::kWarpSize &&
      overwrites_common_load(record, older) && load < frame.function->details.size() &&
      frame.function->details[load].in_step)
    return Reason::kReadInStep;
  if (!same_block) return program_.polls() ? Reason::kNoRelease : Reason::kOtherBlock;
  return same_warp ? Reason::kOtherLane : Reason::kOtherWarp;
}

}  // namespace wg::check
