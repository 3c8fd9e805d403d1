#include "check/worker_checks.h"

#include "check/race/flags.h"

namespace wg::check {

using engine::Access;
using engine::Agent;
using engine::Context;
using engine::Order;
using engine::Scope;
using ptx::Space;

namespace {

/// Whose phase covers an access by Agent::kMbarrier. What moves no pieces is the signal to that mbarrier itself.
engine::Mbarrier mbarrier_of(const Access& access) {
  return access.issuers != 0 ? access.mbarrier
                             : engine::Mbarrier{access.owner, access.offsets[engine::first_lane(access.lanes)]};
}

}  // namespace

WorkerChecks::WorkerChecks(LaunchChecks& launch)
    : launch_(launch),
      keeps_definedness_(launch.state.keeps_definedness()),
      init_(launch.state.origins, launch.findings, launch.checks.init, launch.state.options.strict) {
  if (!launch.races) return;
  race_.emplace(*launch.races, [this](const Access& access, uint32_t offset, uint32_t bytes, const Race& race) {
    const Origin origin = init_.origins().contest(race.earlier.where.site, race.later.where.site, [&] {
      report::Finding finding = describe_race(launch_.findings, race);
      finding.notes.emplace_back(kContestUsed);
      launch_.findings.place(finding);
      return finding;
    });
    init_.contest(access, access.op.space == Space::kShared ? &checks_of(*access.owner).init : nullptr, offset, bytes,
                  origin);
  });
}

bool WorkerChecks::on_block_start(engine::Block& block) {
  if (!block.shadow) block.shadow = std::make_unique<BlockChecks>();
  BlockChecks& checks = checks_of(block);
  checks.sampled = (launch_.checks.init || race_) && launch_.samples(block.cluster->index);
  checks.early = true;
  if (checks.sampled) init_.start(block, checks.init);
  if (race_) race_->start(block, checks.race);
  return true;
}

void WorkerChecks::on_cluster_end(engine::Cluster& cluster) {
  for (engine::Block& block : cluster.blocks) {
    if (race_ && block.watched) race_->check_visits(block, checks_of(block).race);
  }
}

void WorkerChecks::on_call(Context& context) {
  if (BlockChecks& checks = checks_of(*context.block); checks.sampled) init_.on_call(context, checks.init);
}

void WorkerChecks::on_stack_growth(Context& context, uint32_t from) {
  if (BlockChecks& checks = checks_of(*context.block); checks.sampled)
    init_.on_stack_growth(context, checks.init, from);
}

void WorkerChecks::on_operation(Context& context, const engine::Instr& instr, const engine::Detail& detail,
                                engine::Site site) {
  init_.on_operation(context, checks_of(*context.block).init, instr, detail, site);
}

void WorkerChecks::on_unspecified(Context& context, engine::Site site, engine::Row row, LaneMask lanes) {
  if (checks_of(*context.block).sampled) init_.on_unspecified(context, site, row, lanes);
}

void WorkerChecks::on_row_copy(engine::Warp& /*warp*/, engine::Frame& to, engine::Row to_row, engine::Frame& from,
                               engine::Row from_row, LaneMask lanes) {
  InitChecker::on_row_copy(to, to_row, from, from_row, lanes);
}

void WorkerChecks::note_fence(Scope scope) {
  if (scope >= Scope::kGpu && !launch_.fenced.load(std::memory_order_relaxed)) launch_.fenced = true;
  if (scope == Scope::kSystem) launch_.fenced_system = true;
}

void WorkerChecks::record_footprint(const Context& context, const Access& access) {
  const bool strong = access.op.strong() && access.op.scope >= Scope::kGpu &&
                      !(launch_.state.options.deterministic && access.op.rounds());
  if (access.op.order > Order::kRelaxed) note_fence(access.op.scope);
  const Spans spans(access.offsets, access.lanes, access.bytes, access.contiguous, access.used);
  bool& early = checks_of(context.block->cluster->blocks.front()).early;
  footprint_.record({.allocation_id = access.allocation->id,
                     .site = context.frame->line_site(access.instr),
                     .use = static_cast<Footprint::Use>(access.op.use),
                     .strong = strong,
                     .system = strong && access.op.scope == Scope::kSystem,
                     .early = early},
                    access.allocation->base + access.origin, spans.begin(), spans.end());
  if (strong && access.op.use != engine::Use::kWrite) early = false;
}

void WorkerChecks::on_access(Context& context, const Access& access) {
  BlockChecks& checks = checks_of(*context.block);
  const bool global = access.op.space == Space::kGlobal;
  BlockChecks* owner = access.op.space == Space::kShared ? &checks_of(*access.owner) : nullptr;
  if (global && launch_.records_footprint) record_footprint(context, access);
  if (checks.sampled) {
    init_.on_access(context, access, checks.init, owner != nullptr ? &owner->init : nullptr);
  } else if (keeps_definedness_) {
    init_.define(access);
  }
  if (!race_ || (!global && owner == nullptr)) return;
  BlockOrder& order = checks.race.order;
  const bool constant = global && access.allocation->kind == memory::Kind::kConstant;
  if (checks.sampled && !constant && (global || !race_->is_quiet(context, access, checks.race))) {
    const Stamp stamp = access.op.agent == Agent::kMbarrier
                            ? order_of(*mbarrier_of(access).block).stamp_of_mbarrier(mbarrier_of(access).offset)
                            : order.stamp(context.warp->index, access.op.agent);
    race_->check(context, access, stamp, checks.race, owner != nullptr ? &owner->race : nullptr);
  }
  if (access.op.strong() && access.op.use != engine::Use::kRead && !access.stored.empty()) {
    Flags{order, order_of(context.block->cluster->blocks.front()), race_->global()}.write(context, access);
  }
}

void WorkerChecks::after_strong_read(Context& context, const Access& access) {
  if (!race_) return;
  Flags{order_of(*context.block), order_of(context.block->cluster->blocks.front()), race_->global()}.read(context,
                                                                                                          access);
  if (!access.loaded.empty()) RaceChecker::observe(context, access, checks_of(*context.block).race);
}

void WorkerChecks::on_fence(Context& context, engine::Fence fence) {
  if (fence.kind == engine::Fence::Kind::kMemory) note_fence(fence.scope);
  if (!race_) return;
  if (fence.kind == engine::Fence::Kind::kAsyncProxy)
    return order_of(*context.block).fence_proxy(context.warp->index, context.active);
  order_of(*context.block).fence(context.warp->index, context.active, fence.order, fence.scope);
}

void WorkerChecks::on_grid_dependency(Context& context, bool waits) {
  if (waits) {
    checks_of(context.block->cluster->blocks.front()).early = false;
  } else if (!launch_.launched_dependents.load(std::memory_order_relaxed)) {
    launch_.launched_dependents = true;
  }
}

void WorkerChecks::on_warp_sync(engine::Warp& warp, LaneMask lanes) {
  if (race_) order_of(*warp.block).sync_warp(warp.index, lanes, lanes == warp.launched);
}

void WorkerChecks::on_barrier_arrive(engine::Warp& warp, uint32_t barrier) {
  if (race_) order_of(*warp.block).arrive(warp.index, barrier);
}

void WorkerChecks::on_barrier_complete(engine::Block& block, uint32_t barrier) {
  BlockChecks& checks = checks_of(block);
  if (checks.sampled) InitChecker::on_barrier(checks.init);
  if (checks.sampled && block.barriers[barrier].voters != 0) init_.on_block_vote(block, barrier);
  if (!race_) return;
  const engine::Barrier& state = block.barriers[barrier];
  if (state.expected != 0) checks.race.order.complete(barrier, state.waiting_warps);
  if (state.expected != 0 && engine::lane_count(state.waiting_warps) != block.warps.size()) return;
  checks.race.order.sync_block();
  checks.race.last_barrier = state.first.site;
  race_->after_block_barrier(checks.race);
}

void WorkerChecks::on_cluster_arrive(engine::Warp& warp, bool release) {
  if (!race_) return;
  BlockOrder& order = order_of(*warp.block);
  order_of(warp.block->cluster->blocks.front())
      .cluster_arriving.join(release ? order.release(warp.index, engine::kAllLanes)
                                     : order.fenced(warp.index, engine::kAllLanes, level_of(Scope::kCluster)));
}

void WorkerChecks::on_cluster_complete(engine::Cluster& cluster) {
  if (race_) order_of(cluster.blocks.front()).cluster_completed = order_of(cluster.blocks.front()).cluster_arriving;
}

void WorkerChecks::on_cluster_wait(engine::Warp& warp) {
  if (race_)
    order_of(*warp.block)
        .acquire(warp.index, engine::kAllLanes, order_of(warp.block->cluster->blocks.front()).cluster_completed);
}

void WorkerChecks::on_commit(Context& context, Agent agent) {
  if (race_) order_of(*context.block).commit(context.warp->index, context.active, agent);
}

void WorkerChecks::on_wait(Context& context, Agent agent, uint32_t pending) {
  if (race_) order_of(*context.block).wait(context.warp->index, context.active, agent, pending);
}

void WorkerChecks::on_mbarrier_arrive(Context& context, engine::Mbarrier mbarrier, LaneMask lanes, Agent agent,
                                      Order order) {
  if (!race_) return;
  BlockOrder& own = order_of(*context.block);
  const uint32_t warp = context.warp->index;
  const Clock clock = agent == Agent::kCopy     ? own.copies_so_far(warp, lanes)
                      : engine::releases(order) ? own.release(warp, lanes)
                                                : own.fenced(warp, lanes, 0);
  order_of(*mbarrier.block).arrive_at_mbarrier(mbarrier.offset, clock);
}

void WorkerChecks::on_mbarrier_complete(engine::Mbarrier mbarrier) {
  if (race_) order_of(*mbarrier.block).complete_mbarrier(mbarrier.offset);
}

void WorkerChecks::on_mbarrier_pass(Context& context, engine::Mbarrier mbarrier, LaneMask lanes, Order order) {
  if (!race_) return;
  const Clock& clock = order_of(*mbarrier.block).completed_mbarrier(mbarrier.offset);
  BlockOrder& own = order_of(*context.block);
  engine::acquires(order) ? own.acquire(context.warp->index, lanes, clock)
                          : own.read_relaxed(context.warp->index, lanes, 0, clock);
}

}  // namespace wg::check
