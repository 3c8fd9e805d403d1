#include "check/order/block_order.h"

#include <algorithm>

namespace wg::check {

using engine::Agent;
using engine::has_lane;
using engine::kAllLanes;
using engine::kWarpSize;
using engine::lane_bit;
using engine::lanes_of;

void BlockOrder::View::join(const View& other) {
  known.join(other.known);
  for (size_t level = 0; level < kScopeLevels; ++level) {
    fenced[level].join(other.fenced[level]);
    pending[level].join(other.pending[level]);
  }
}

void BlockOrder::reset(uint32_t id, uint32_t warps, uint32_t cluster_size) {
  id_ = id;
  cluster_size_ = cluster_size;
  counter_ = floor_ = 0;
  has_groups_ = false;
  common_ = {};
  cluster_arriving = cluster_completed = unfenced_inits_ = reads_seen = reads_over = drawn = {};
  releasing_warps = init_fencing_warps_ = 0;
  for (auto& released : flags) {
    if (!released.empty()) released = {};
  }
  if (!barriers_.empty()) barriers_.clear();
  if (!mbarriers_.empty()) mbarriers_.clear();
  warps_.resize(warps);
  if (!std::exchange(has_used_warps_, false)) return;
  for (WarpOrder& warp : warps_) {
    warp.time = warp.floor = 0;
    warp.group_counts = {};
    warp.groups.clear();
    warp.products.clear();
    for (auto& commits : warp.commits) commits.clear();
    if (warp.waited) warp.done = {};
    warp.waited = false;
  }
}

LaneMask BlockOrder::known_to_all(uint32_t warp, LaneMask lanes, const Stamp& stamp) const {
  if (stamp.block == id_ && stamp.actor == warp && stamp.time < warps_[warp].floor) return kAllLanes;
  LaneMask known = kAllLanes;
  for (const LaneGroup& group : warps_[warp].groups) {
    if ((group.lanes & lanes) == 0) continue;
    known &= group.view.known.known(key_of(stamp.block), stamp.actor, stamp.time);
    lanes &= ~group.lanes;
  }
  return lanes == 0 ? known : 0;
}

LaneMask BlockOrder::known_to_lane(uint32_t warp, unsigned lane, const Stamp& stamp) const {
  const uint32_t agent = uint32_t{stamp.actor} - actors::of_lane_group(warp, 0);
  const bool own =
      stamp.block == id_ &&
      (stamp.actor == warp || (agent < actors::kLaneGroupAgents && stamp.time < warps_[warp].done[agent][lane]));
  return known_to_block(stamp) | known_to_all(warp, lane_bit(lane), stamp) | (own ? lane_bit(lane) : 0);
}

LaneMask BlockOrder::known_for(Facet facet, uint32_t warp, LaneMask lanes, const Stamp& stamp) const {
  const uint64_t key = key_of(stamp.block, facet);
  LaneMask known = common_.known.known(key, stamp.actor, stamp.time);
  for (const LaneGroup& group : warps_[warp].groups) {
    if ((group.lanes & lanes) != 0 && known != kAllLanes) known |= group.view.known.known(key, stamp.actor, stamp.time);
  }
  return known;
}

LaneMask BlockOrder::known_at_exit(const Stamp& stamp) {
  sync_block();
  return known_to_block(stamp);
}

Clock BlockOrder::bequest() {
  sync_block();
  Clock all(key_of(id_), Clock::kEnded, {});
  all.join(common_.known);
  return all;
}

LaneMask BlockOrder::pending_for(uint32_t warp, unsigned lane, const Stamp& stamp) const {
  LaneMask known = 0;
  const auto add = [&](const View& view) {
    for (const Clock& clock : view.pending) known |= clock.known(key_of(stamp.block), stamp.actor, stamp.time);
  };
  add(common_);
  for (const LaneGroup& group : warps_[warp].groups) {
    if (has_lane(group.lanes, lane)) add(group.view);
  }
  return known;
}

Clock BlockOrder::own(uint32_t warp, LaneMask lanes, uint32_t time) {
  entries_.clear();
  add_own_entries(warp, lanes, time);
  return {key_of(id_), floor_ <= time ? floor_ : 0, entries_};
}

void BlockOrder::add_own_entries(uint32_t warp, LaneMask lanes, uint32_t time) {
  const WarpOrder& order = warps_[warp];
  entries_.push_back({static_cast<Actor>(warp), lanes, time});
  for (size_t agent = 0; agent < actors::kLaneGroupAgents && order.waited; ++agent) {
    const auto& done = order.done[agent];
    for (LaneMask left = lanes; left != 0;) {
      const uint32_t until = done[engine::first_lane(left)];
      const LaneMask same = left & engine::lanes_where([&](unsigned lane) { return done[lane] == until; });
      if (until != 0) entries_.push_back({actors::of_lane_group(warp, agent), same, until});
      left &= ~same;
    }
  }
  // A fence long ago does not cover what a barrier has brought in since.
  if (order.floor <= time) entries_.push_back({static_cast<Actor>(warp), kAllLanes, order.floor});
}

template <class Change>
void BlockOrder::update(uint32_t warp, LaneMask lanes, Change change) {
  std::vector<LaneGroup>& groups = warps_[warp].groups;
  has_groups_ = has_used_warps_ = true;
  LaneMask ungrouped = lanes;
  for (size_t i = 0, count = groups.size(); i < count && ungrouped != 0; ++i) {
    if ((groups[i].lanes & lanes) == 0) continue;
    if ((groups[i].lanes & ~lanes) != 0) {
      groups.push_back(groups[i]);
      groups.back().lanes &= ~lanes;
      groups[i].lanes &= lanes;
    }
    ungrouped &= ~groups[i].lanes;
    change(groups[i]);
  }
  if (ungrouped != 0) change(groups.emplace_back(LaneGroup{ungrouped}));
  // Only a group that has changed can have become like another.
  for (size_t i = groups.size(); lanes != 0 && i-- > 0;) {
    if ((groups[i].lanes & lanes) == 0) continue;
    lanes &= ~groups[i].lanes;
    const auto twin = std::ranges::find_if(groups, [&changed = groups[i]](const LaneGroup& other) {
      // Where lanes take different locks, this differs first.
      return other.view.pending.back() == changed.view.pending.back() && other.view == changed.view &&
             other.fence_times == changed.fence_times && &other != &changed;
    });
    if (twin == groups.end()) continue;
    twin->lanes |= groups[i].lanes;
    std::swap(groups[i], groups.back());
    groups.pop_back();
  }
}

BlockOrder::View BlockOrder::gather(uint32_t warp, LaneMask lanes, bool leave) {
  View view;
  std::vector<LaneGroup>& groups = warps_[warp].groups;
  for (LaneGroup& group : groups) {
    if ((group.lanes & lanes) == 0) continue;
    view.join(group.view);
    Clock covered;
    for (size_t level = 0; level < kScopeLevels && group.fence_times[level] != 0; ++level) {
      if (level == 0 || group.fence_times[level] != group.fence_times[level - 1])
        covered = own(warp, group.lanes & lanes, group.fence_times[level]);
      view.fenced[level].join(covered);
    }
    if (leave) group.lanes &= ~lanes;
  }
  std::erase_if(groups, [](const LaneGroup& group) { return group.lanes == 0; });
  return view;
}

void BlockOrder::sync_warp(uint32_t warp, LaneMask lanes, bool whole) {
  WarpOrder& order = warps_[warp];
  const uint32_t now = tick(warp);
  if (whole) lanes = kAllLanes;
  if (!whole || order.waited || !order.groups.empty()) {
    View view = gather(warp, lanes, true);
    if (!whole || order.waited) view.known.join(own(warp, lanes, now));
    order.groups.push_back({lanes, std::move(view)});
    has_groups_ = has_used_warps_ = true;
  }
  if (whole) order.floor = now;
}

void BlockOrder::sync_block() {
  if (has_groups_) {
    for (uint32_t warp = 0; warp < warps_.size(); ++warp) {
      if (!warps_[warp].groups.empty()) common_.join(gather(warp, kAllLanes, true));
    }
    entries_.clear();
    for (uint32_t warp = 0; warp < warps_.size(); ++warp) {
      if (warps_[warp].waited) add_own_entries(warp, kAllLanes, counter_);
    }
    if (!entries_.empty()) common_.known.join(Clock(key_of(id_), floor_, entries_));
  }
  has_groups_ = false;
  floor_ = ++counter_;
  reads_over.join(reads_seen);
}

Clock BlockOrder::finished_reads() const {
  Clock clock = reads_seen;
  if (floor_ != 0) clock.join(Clock(key_of(id_), floor_, {}));
  return clock;
}

void BlockOrder::arrive(uint32_t warp, uint32_t barrier) {
  View& arrived = barriers_[barrier];
  arrived.join(gather(warp, kAllLanes, false));
  arrived.known.join(own(warp, kAllLanes, tick(warp)));
}

void BlockOrder::complete(uint32_t barrier, uint32_t waiting_warps) {
  View& arrived = barriers_[barrier];
  for (const unsigned warp : lanes_of(waiting_warps)) warps_[warp].groups.assign(1, {kAllLanes, arrived});
  has_groups_ = has_used_warps_ = true;
  arrived = {};
}

void BlockOrder::fence(uint32_t warp, LaneMask lanes, engine::Order order, engine::Scope scope) {
  const uint32_t now = tick(warp);
  const Clock barriers = engine::releases(order) ? own(warp, 0, now) : Clock();
  update(warp, lanes, [&](LaneGroup& group) {
    View& view = group.view;
    for (size_t level = 0; level <= level_of(scope) && engine::acquires(order); ++level) {
      view.known.join(view.pending[level]);
      view.known.join(common_.pending[level]);
      view.pending[level] = {};
    }
    if (!engine::releases(order)) return;
    Clock known = view.known;
    known.join(common_.known);
    // With no barrier behind it, that clock knows nothing, and only marks the lanes as having fenced.
    if (floor_ != 0 || warps_[warp].floor != 0 || known.empty()) known.join(barriers);
    const size_t widest = level_of(scope);
    const Clock before = view.fenced[widest];
    view.fenced[widest].join(known);
    for (size_t level = 0; level < widest; ++level)
      view.fenced[level] == before ? void(view.fenced[level] = view.fenced[widest]) : view.fenced[level].join(known);
    std::fill_n(group.fence_times.begin(), widest + 1, now);
  });
}

Clock BlockOrder::refaceted(const Clock& clock, Facet from, Facet to) const {
  Clock part;
  const uint32_t first = id_ / cluster_size_ * cluster_size_;
  for (uint32_t block = first; block < first + cluster_size_; ++block)
    part.join(clock.renamed(key_of(block, from), key_of(block, to)));
  return part;
}

Clock BlockOrder::narrowed(const Clock& clock, Facet facet) const {
  Clock part = refaceted(clock, Facet::kAll, facet);
  if (facet != Facet::kSharedMemory) return part;
  for (const Facet kept : {Facet::kSharedMemory, Facet::kMbarrierInits, Facet::kSharedToAsyncProxy})
    part.join(refaceted(clock, kept, kept));
  return part;
}

void BlockOrder::fence_only(Facet facet, uint32_t warp, LaneMask lanes, engine::Order order, engine::Scope scope) {
  if (facet == Facet::kMbarrierInits) init_fencing_warps_ |= lane_bit(warp);
  const Clock released = engine::releases(order) ? narrowed(release(warp, lanes), facet) : Clock();
  update(warp, lanes, [&](LaneGroup& group) {
    for (size_t level = 0; level <= level_of(scope); ++level) {
      group.view.fenced[level].join(released);
      if (!engine::acquires(order)) continue;
      group.view.known.join(narrowed(group.view.pending[level], facet));
      group.view.known.join(narrowed(common_.pending[level], facet));
    }
  });
}

Clock BlockOrder::arrive_at_cluster(uint32_t warp, bool releases) {
  const bool has_fenced_inits = has_lane(init_fencing_warps_, warp);
  init_fencing_warps_ &= ~lane_bit(warp);
  Clock known = release(warp, kAllLanes);
  if (releases) return known;
  Clock passed = fenced(warp, kAllLanes, level_of(engine::Scope::kCluster));
  (has_fenced_inits ? passed : unfenced_inits_).join(narrowed(known, Facet::kMbarrierInits));
  return passed;
}

void BlockOrder::pass_cluster_barrier(uint32_t warp, Clock arrived) {
  arrived.join(unfenced_inits_);
  acquire(warp, kAllLanes, arrived);
}

void BlockOrder::fence_proxy(Facet facet, uint32_t warp, LaneMask lanes) {
  const Clock known = release(warp, lanes);
  Clock passed = refaceted(known, Facet::kAll, facet);
  if (facet == Facet::kSharedToAsyncProxy) passed.join(refaceted(known, Facet::kSharedMemory, facet));
  acquire(warp, lanes, passed);
}

Clock BlockOrder::release(uint32_t warp, LaneMask lanes) {
  Clock clock = common_.known;
  for (const LaneGroup& group : warps_[warp].groups) {
    if ((group.lanes & lanes) != 0) clock.join(group.view.known);
  }
  clock.join(own(warp, lanes, tick(warp)));
  return clock;
}

bool BlockOrder::has_fenced(uint32_t warp) const {
  const auto has = [](const LaneGroup& group) { return !group.view.fenced[0].empty(); };
  return !common_.fenced[0].empty() || std::ranges::any_of(warps_[warp].groups, has);
}

Clock BlockOrder::fenced(uint32_t warp, LaneMask lanes, size_t level) {
  Clock clock = common_.fenced[level];
  for (const LaneGroup& group : warps_[warp].groups) {
    if ((group.lanes & lanes) == 0) continue;
    clock.join(group.view.fenced[level]);
    if (group.fence_times[level] != 0) clock.join(own(warp, group.lanes & lanes, group.fence_times[level]));
  }
  return clock;
}

void BlockOrder::acquire(uint32_t warp, LaneMask lanes, const Clock& clock) {
  if (!clock.empty()) update(warp, lanes, [&](LaneGroup& group) { group.view.known.join(clock); });
}

void BlockOrder::read_relaxed(uint32_t warp, LaneMask lanes, size_t level, const Clock& clock) {
  if (!clock.empty()) update(warp, lanes, [&](LaneGroup& group) { group.view.pending[level].join(clock); });
}

void BlockOrder::begin_product(uint32_t warp) {
  // An older access then counts as coming before the oldest that is left, which is true.
  constexpr size_t kMostProducts = 4096;
  std::vector<Product>& products = warps_[warp].products;
  if (products.size() == kMostProducts) products.erase(products.begin(), products.begin() + kMostProducts / 2);
  products.push_back({tick(warp), stamp(warp, Agent::kMatrix).time});
}

std::optional<Stamp> BlockOrder::product_after(const Stamp& access) const {
  if (access.block != id_ || actors::agent_of(access.actor) != Agent::kThread) return std::nullopt;
  const std::vector<Product>& products = warps_[access.actor].products;
  const auto next = std::ranges::upper_bound(products, access.time, {}, &Product::time);
  if (next == products.end()) return std::nullopt;
  return Stamp{id_, next->group, actors::of(Agent::kMatrix, access.actor)};
}

void BlockOrder::commit(uint32_t warp, LaneMask lanes, Agent agent) {
  const engine::AgentInfo& info = engine::info_of(agent);
  if (info.completion == engine::Completion::kWarpgroupGroups) {
    ++warps_[warp].group_counts[actors::index_of(agent)];
    has_used_warps_ = true;
    return;
  }
  // No wait can leave this many groups pending, so older ones are covered by whichever is found.
  constexpr size_t kLongestQueue = 4096;
  std::vector<Commit>& commits = warps_[warp].commits[actors::index_of(info.commits_with)];
  if (commits.size() == kLongestQueue) commits.erase(commits.begin(), commits.begin() + kLongestQueue / 2);
  commits.push_back({lanes, tick(warp)});
}

void BlockOrder::wait(uint32_t warp, LaneMask lanes, Agent agent, uint32_t pending) {
  WarpOrder& order = warps_[warp];
  const engine::AgentInfo& info = engine::info_of(agent);
  if (info.completion == engine::Completion::kWarpgroupGroups) {
    const uint32_t committed = order.group_counts[actors::index_of(agent)];
    if (committed > pending)
      acquire(warp, lanes, Clock(key_of(id_), 0, {{actors::of(agent, warp), kAllLanes, committed - pending}}));
    return;
  }
  if (info.completion == engine::Completion::kAllIssued)
    return acquire(warp, lanes, Clock(key_of(id_), 0, {{actors::of(agent, warp), lanes, tick(warp)}}));
  order.waited = has_groups_ = has_used_warps_ = true;
  const std::vector<Commit>& commits = order.commits[actors::index_of(info.commits_with)];
  std::array<uint32_t, kWarpSize> newer{};
  for (auto commit = commits.rbegin(); commit != commits.rend() && lanes != 0; ++commit) {
    const LaneMask counted = commit->lanes & lanes;
    const LaneMask reached = counted & engine::lanes_where([&](unsigned lane) { return newer[lane] >= pending; });
    for (unsigned lane = 0; lane < kWarpSize; ++lane) newer[lane] += (counted & engine::kLaneBits[lane]) != 0 ? 1 : 0;
    if (reached == 0) continue;
    lanes &= ~reached;
    for (const size_t index : {actors::index_of(agent), actors::index_of(info.also_ends)}) {
      const uint32_t time = commit->time;
      auto& done = order.done[index];
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        done[lane] = std::max(done[lane], (reached & engine::kLaneBits[lane]) != 0 ? time : 0);
    }
  }
}

Clock BlockOrder::issued_so_far(uint32_t warp, LaneMask lanes, Agent agent) {
  Clock issued(key_of(id_), 0, {{actors::of(agent, warp), lanes, tick(warp)}});
  // Unlike the arrival of a cp.async, tcgen05.commit passes on all that its thread knows.
  if (engine::info_of(agent).completion == engine::Completion::kAllIssued) {
    issued.join(release(warp, lanes));
    return issued;
  }
  issued.join(issued.renamed(key_of(id_), key_of(id_, Facet::kSignalled)));
  return issued;
}

void BlockOrder::complete_mbarrier(uint32_t offset) {
  MbarrierOrder& mbarrier = mbarriers_[offset];
  mbarrier.arriving.join(Clock(key_of(id_), 0, {{actors::of_mbarrier(offset), kAllLanes, ++mbarrier.phase}}));
  mbarrier.completed = mbarrier.arriving;
}

}  // namespace wg::check
