#include "check/stream/step_log.h"

#include <algorithm>
#include <atomic>

namespace wg::check {
namespace {

constexpr size_t kMostSteps = 1 << 15;

std::atomic<uint64_t> step_clock = 0;

uint16_t place_in_cluster(const engine::Warp& warp) {
  return static_cast<uint16_t>(warp.block->rank * warp.block->warps.size() + warp.index);
}

/// An atomic whose result is used may be taking a lock, which the holder clears with no order between them.
Footprint::Step::Change change_by(const engine::Context& context, const engine::Access& access) {
  using Change = Footprint::Step::Change;
  if (access.stored.size() != 1 || !access.loaded.empty()) return Change::kOther;
  const auto is_zero = [&](unsigned lane) { return context.value(access.stored[0], lane) == 0; };
  const bool stores = access.op.use == engine::Use::kWrite || access.op.exchanges;
  if (!is_zero(engine::first_lane(access.lanes))) return Change::kRaises;
  return stores && is_zero(engine::last_lane(access.lanes)) ? Change::kClears : Change::kOther;
}

}  // namespace

StepLog::ClusterState& StepLog::state_of(const engine::Block& block) {
  ClusterState& cluster = clusters_[block.cluster->index];
  cluster.warps.resize(block.cluster->blocks.size() * block.warps.size());
  return cluster;
}

StepLog::WarpState& StepLog::state_of(const engine::Warp& warp) {
  return state_of(*warp.block).warps[place_in_cluster(warp)];
}

Footprint::Step StepLog::step_of(Footprint::Step::Kind kind, const engine::Warp& warp) {
  if (time_ == 0 || kind == Footprint::Step::Kind::kSetsFlag || kind == Footprint::Step::Kind::kReadsFlag)
    time_ = ++step_clock;
  return {.time = time_,
          .cluster = static_cast<uint32_t>(warp.block->cluster->index),
          .warp = place_in_cluster(warp),
          .kind = kind};
}

void StepLog::check_room() {
  if (steps_.size() <= kMostSteps) return;
  *this = StepLog(false);
  has_given_up_ = true;
}

bool StepLog::repeats_poll(WarpState& warp, const Footprint::Step& step) {
  const auto earlier = std::ranges::find_if(warp.polls, [&](size_t index) {
    const Footprint::Step& poll = steps_[index];
    return poll.at == step.at && poll.bytes == step.bytes && poll.acquires == step.acquires;
  });
  if (earlier == warp.polls.end()) {
    if (warp.polls.size() < engine::kWarpSize) warp.polls.push_back(steps_.size());
    return false;
  }
  steps_[*earlier].time = step.time;
  return true;
}

void StepLog::add(Footprint::Step::Kind kind, const engine::Context& context, const engine::Access& access) {
  using Kind = Footprint::Step::Kind;
  WarpState& warp = state_of(*context.warp);
  warp.has_news = true;
  if (kind != Kind::kReadsFlag) warp.polls.clear();
  const engine::MemoryOp op = access.op;
  Footprint::Step step = step_of(kind, *context.warp);
  step.allocation_id = access.allocation->id;
  step.site = context.frame->line_site(access.instr);
  step.use = static_cast<Footprint::Use>(op.use);
  step.system = kind != Kind::kAccess && op.scope == engine::Scope::kSystem;
  step.releases = kind == Kind::kSetsFlag && step.system && engine::releases(op.order);
  step.acquires = kind == Kind::kReadsFlag && step.system && engine::acquires(op.order);
  step.cached = kind == Kind::kAccess && op.use == engine::Use::kRead && op.agent == engine::Agent::kThread;
  if (op.use != engine::Use::kRead && access.issuers == 0) step.change = change_by(context, access);
  step.after_warp_sync = kind != Kind::kReadsFlag && std::exchange(warp.has_synced, false);
  for (const Span& span : Spans(access.offsets, access.lanes, access.bytes, access.contiguous, access.used)) {
    step.at = access.allocation->base + access.origin + span.offset;
    step.bytes = span.bytes;
    step.lanes = op.agent == engine::Agent::kThread && access.issuers == 0 ? span.lanes : 0;
    step.linear = span.linear;
    if (kind != Kind::kReadsFlag || !repeats_poll(warp, step)) steps_.push_back(step);
    step.after_warp_sync = false;
  }
  check_room();
}

void StepLog::fence(const engine::Warp& warp, engine::Order order) {
  WarpState& state = state_of(warp);
  state.has_news = true;
  state.polls.clear();
  Footprint::Step& step = steps_.emplace_back(step_of(Footprint::Step::Kind::kFence, warp));
  step.releases = engine::releases(order);
  step.acquires = engine::acquires(order);
  check_room();
}

void StepLog::publish(const engine::Warp& warp) {
  WarpState& state = state_of(warp);
  if (!std::exchange(state.has_news, false)) return;
  state.polls.clear();
  ++state_of(*warp.block).publications;
  steps_.push_back(step_of(Footprint::Step::Kind::kPublishes, warp));
  check_room();
}

void StepLog::catch_up(const engine::Warp& warp) {
  const uint32_t publications = state_of(*warp.block).publications;
  if (std::exchange(state_of(warp).caught_up, publications) == publications) return;
  steps_.push_back(step_of(Footprint::Step::Kind::kCatchesUp, warp));
  check_room();
}

void StepLog::barrier(const engine::Block& block) {
  ClusterState& cluster = state_of(block);
  const auto is_quiet = [&](const WarpState& warp) { return !warp.has_news && warp.caught_up == cluster.publications; };
  if (std::ranges::all_of(cluster.warps, is_quiet)) return;
  std::ranges::fill(cluster.warps, WarpState{.caught_up = cluster.publications});
  steps_.push_back(step_of(Footprint::Step::Kind::kBarrier, block.warps.front()));
  check_room();
}

}  // namespace wg::check
