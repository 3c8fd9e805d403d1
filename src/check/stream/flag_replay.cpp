#include "check/stream/flag_replay.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <unordered_map>

#include "check/order/clock.h"

namespace wg::check {
namespace {

using Step = Footprint::Step;

constexpr size_t kMostLaunches = 256, kEnoughLaunches = 64, kMostKeptSteps = 1 << 18, kMostComparisons = 1 << 22;
constexpr size_t kMostBystanders = 64, kMostBystanderSteps = 1 << 15;

/// See the header.
struct Knowledge {
  Clock seen, flushed, visible;

  void join(const Knowledge& other) {
    seen.join(other.seen);
    flushed.join(other.flushed);
    visible.join(other.visible);
  }
};

/// In the clocks, a warp stands for a block, and so does the whole of a launch.
constexpr uint64_t cluster_id(uint32_t launch, uint32_t cluster) {
  return uint64_t{launch} << 48 | uint64_t{cluster} << 16;
}
constexpr uint64_t launch_id(uint32_t launch) { return cluster_id(launch, 0) | UINT16_MAX; }

/// Under actor 0, `seen` has the warp as one thread. Under this one it has the warp lane by lane.
constexpr Actor kByLanes = engine::kWarpSize;

/// An access, with what its warp knew just before it.
struct Placed {
  const Step* step;
  uint32_t launch;
  int device;
  uint32_t epoch = 0;
  Knowledge known;

  uint64_t warp() const { return cluster_id(launch, step->cluster) | step->warp; }
  bool is_flag() const { return step->kind != Step::Kind::kAccess; }
  bool has_ended_in(const Clock& clock) const { return clock.known(launch_id(launch), 0, 0) != 0; }
  bool is_in(const Clock& clock) const { return clock.known(warp(), 0, epoch) != 0 || has_ended_in(clock); }
};

bool comes_after(const FlagReplay::Launch& later, const FlagReplay::Launch& earlier) {
  return later.kernel->command->clock.covers(earlier.kernel->command->stamp);
}

class StepPlayer {
 public:
  explicit StepPlayer(const std::vector<FlagReplay::Launch>& launches)
      : launches_(launches), heard_(launches.size()), starts_(launches.size()) {}

  void play(Placed& placed) {
    const Step& step = *placed.step;
    const auto [found, added] = clusters_.try_emplace(cluster_id(placed.launch, step.cluster));
    Cluster& cluster = found->second;
    if (added) cluster.at_barrier = start_of(placed.launch);
    if (step.kind == Step::Kind::kBarrier) return pass_barrier(cluster);
    Warp& warp = cluster.warps.try_emplace(step.warp, Warp{placed.warp(), 0, cluster.at_barrier}).first->second;
    if (step.after_warp_sync) warp.close_epoch();
    placed.epoch = warp.epoch;
    placed.known = warp.known;
    if (step.kind == Step::Kind::kPublishes) cluster.published.join(warp.close_epoch());
    if (step.kind == Step::Kind::kCatchesUp) warp.known.join(cluster.published);
    if (step.kind == Step::Kind::kReadsFlag) read_flag(warp, placed);
    if (step.acquires) warp.known.visible.join(warp.known.flushed);
    if (step.releases) warp.known.flushed.join(warp.close_epoch(step.lanes).visible);
    if (step.kind == Step::Kind::kSetsFlag) set_flag(warp, placed);
  }

 private:
  struct Warp {
    uint64_t id = 0;
    uint32_t epoch = 0;
    Knowledge known;

    /// Adds its own accesses so far to what it knows. Lane by lane, it adds only those of `lanes`.
    const Knowledge& close_epoch(engine::LaneMask lanes = engine::kAllLanes) {
      ++epoch;
      const Clock own(id, epoch, {{kByLanes, lanes, epoch}});
      known.seen.join(own);
      known.visible.join(own);
      return known;
    }
  };

  struct Cluster {
    std::map<uint16_t, Warp> warps;
    Knowledge published, at_barrier;
  };

  struct Word {
    Clock seen, flushed;
    std::map<int, Clock> visible;  // by the device that has set it
  };

  const Knowledge& start_of(uint32_t launch) {
    std::optional<Knowledge>& start = starts_[launch];
    if (start) return *start;
    Knowledge known;
    for (uint32_t earlier = 0; earlier < launch; ++earlier) {
      if (!comes_after(launches_[launch], launches_[earlier])) continue;
      const Clock whole(launch_id(earlier), 1, {});
      known.join(heard_[earlier]);
      known.join({whole, whole, whole});
    }
    known.flushed.join(known.visible);
    known.visible = known.flushed;
    return start.emplace(std::move(known));
  }

  static void pass_barrier(Cluster& cluster) {
    for (auto& [index, warp] : cluster.warps) cluster.published.join(warp.close_epoch());
    cluster.published.join(cluster.at_barrier);
    cluster.at_barrier = cluster.published;
    for (auto& [index, warp] : cluster.warps) warp.known = cluster.published;
  }

  void for_each_word(const Step& step, FunctionRef<void(Word&)> visit) {
    for (memory::Address word = step.at / 4; word * 4 < step.at + step.bytes; ++word) visit(words_[word]);
  }

  void set_flag(Warp& warp, const Placed& placed) {
    const Knowledge& known = warp.close_epoch(placed.step->lanes != 0 ? placed.step->lanes : engine::kAllLanes);
    for_each_word(*placed.step, [&](Word& word) {
      word.seen.join(known.seen);
      word.flushed.join(known.flushed);
      word.visible[placed.device].join(known.visible);
    });
  }

  void read_flag(Warp& warp, const Placed& placed) {
    for_each_word(*placed.step,
                  [&](Word& word) { warp.known.join({word.seen, word.flushed, word.visible[placed.device]}); });
    heard_[placed.launch].join(warp.known);
  }

  const std::vector<FlagReplay::Launch>& launches_;
  std::vector<Knowledge> heard_;  // by any warp of each launch
  std::vector<std::optional<Knowledge>> starts_;
  std::unordered_map<uint64_t, Cluster> clusters_;
  std::unordered_map<memory::Address, Word> words_;
};

/// Returns the accesses, by address.
std::vector<Placed> replay(const std::vector<FlagReplay::Launch>& launches) {
  std::vector<Placed> steps;
  for (uint32_t launch = 0; launch < launches.size(); ++launch) {
    const int device = launches[launch].kernel->command->stream->device;
    for (const Step& step : launches[launch].steps) steps.push_back({&step, launch, device});
  }
  std::ranges::stable_sort(steps, {}, [](const Placed& placed) { return placed.step->time; });
  StepPlayer player(launches);
  for (Placed& placed : steps) player.play(placed);
  std::erase_if(steps, [](const Placed& placed) { return placed.step->bytes == 0; });
  std::ranges::stable_sort(steps, {}, [](const Placed& placed) { return placed.step->at; });
  return steps;
}

/// For two accesses of which no chain of flags puts one first.
FlagFault fault_if_unordered(const Placed& one, const Placed& other) {
  if (!one.is_flag() && !other.is_flag()) return FlagFault::kOtherFlag;
  if (one.device == other.device) return FlagFault::kNone;
  const auto undoes = [](const Placed& reset, const Placed& signal) {
    return reset.step->change == Step::Change::kClears && signal.is_flag() &&
           signal.step->change == Step::Change::kRaises;
  };
  if (undoes(one, other) || undoes(other, one)) return FlagFault::kLostSignal;
  if (!one.is_flag() || !other.is_flag()) return FlagFault::kOtherFlag;
  return one.step->system && other.step->system ? FlagFault::kNone : FlagFault::kNarrowFlag;
}

/// Whether `later` comes after the lanes that wrote its bytes. Of several that wrote the same bytes, one will do.
bool follows_writing_lanes(const Placed& earlier, const Placed& later) {
  const Step &write = *earlier.step, &other = *later.step;
  const engine::LaneMask unknown = write.lanes & ~later.known.seen.known(earlier.warp(), kByLanes, earlier.epoch);
  if (unknown == 0) return true;
  if (!write.linear) return unknown != write.lanes;
  const uint64_t lane_bytes = write.bytes / engine::lane_count(write.lanes);
  for (const unsigned lane : engine::lanes_of(unknown)) {
    const memory::Address at = write.at + (lane - engine::first_lane(write.lanes)) * lane_bytes;
    if (at < other.at + other.bytes && other.at < at + lane_bytes) return false;
  }
  return true;
}

FlagFault fault_if_ordered(const Placed& earlier, const Placed& later) {
  if (earlier.is_flag() || earlier.step->use == Use::kRead || earlier.has_ended_in(later.known.seen))
    return FlagFault::kNone;
  if (!follows_writing_lanes(earlier, later)) return FlagFault::kOtherLane;
  if (earlier.device == later.device) return FlagFault::kNone;
  if (!earlier.is_in(later.known.flushed)) return FlagFault::kNoSystemRelease;
  return later.step->cached && !earlier.is_in(later.known.visible) ? FlagFault::kNoSystemAcquire : FlagFault::kNone;
}

FlagFault fault_between(const Placed& one, const Placed& other) {
  if (one.is_in(other.known.seen)) return fault_if_ordered(one, other);
  if (other.is_in(one.known.seen)) return fault_if_ordered(other, one);
  return fault_if_unordered(one, other);
}

/// Calls `visit` for the accesses that share a byte, with that of the earlier launch first, until there are too many.
void for_each_overlap(const std::vector<Placed>& accesses, FunctionRef<void(const Placed&, const Placed&)> visit) {
  size_t comparisons = 0;
  for (auto low = accesses.begin(); low != accesses.end(); ++low) {
    const memory::Address end = low->step->at + low->step->bytes;
    for (auto high = low + 1; high != accesses.end() && high->step->at < end; ++high) {
      if (++comparisons == kMostComparisons) return;
      if (low->launch != high->launch && low->step->allocation_id == high->step->allocation_id)
        low->launch < high->launch ? visit(*low, *high) : visit(*high, *low);
    }
  }
}

}  // namespace

void FlagReplay::add(std::shared_ptr<const Accessor> kernel, std::vector<Step> steps) {
  steps_ += steps.size();
  latest_end_ = kernel->ended;
  is_overrun_ |= launches_.size() - bystanders_ == kMostLaunches || steps_ > kMostKeptSteps;
  if (!given_up_ && !is_overrun_) launches_.push_back({std::move(kernel), std::move(steps)});
}

void FlagReplay::add_bystander(const std::shared_ptr<const Accessor>& command, const Footprint& footprint,
                               std::span<const MemorySpan> spans) {
  if (launches_.empty() || bystanders_ == kMostBystanders) return;
  std::vector<Step> steps;
  const auto has_room = [&] { return bystander_steps_ + steps.size() < kMostBystanderSteps; };
  const auto add_run = [&](uint64_t allocation_id, memory::Address at, uint64_t bytes, Use use, uint32_t site) {
    // Nothing waits for it but what comes after its end, so it may as well be played last.
    steps.push_back({.time = UINT64_MAX,
                     .allocation_id = allocation_id,
                     .at = at,
                     .bytes = static_cast<uint32_t>(std::min<uint64_t>(bytes, UINT32_MAX)),
                     .site = site,
                     .use = use});
  };
  for (const Footprint::Touch& touch : footprint.touches) {
    if (touch.strong || !has_room()) continue;
    touch.for_each_run([&](uint64_t first, uint64_t end) {
      add_run(touch.allocation_id, touch.page + first, end - first, touch.use, touch.site);
    });
  }
  for (const MemorySpan& span : spans) {
    for (uint64_t row = 0; row < span.rows && !span.strong && has_room(); ++row)
      add_run(span.allocation_id, span.first + row * span.pitch, span.width, span.use, 0);
  }
  if (steps.empty()) return;
  ++bystanders_;
  bystander_steps_ += steps.size();
  launches_.push_back({command, std::move(steps), true});
}

void FlagReplay::note_hand_off(const Accessor& from, const Accessor& to) {
  const auto has_steps = [this](const Accessor& accessor) {
    return std::ranges::any_of(
        launches_, [&](const Launch& launch) { return launch.kernel.get() == &accessor && !launch.is_bystander; });
  };
  if (is_overrun_ || std::min(from.ended, to.ended) < fresh_from_) return;
  has_steps(from) && has_steps(to) ? void(shares_flags_ = true) : give_up();
}

void FlagReplay::give_up() {
  clear();
  given_up_ = true;
}

void FlagReplay::find_races(FunctionRef<void(StreamRace, uint64_t)> visit) {
  if (given_up_) return;
  if (shares_flags_ && !is_overrun_ && judged_ != launches_.size()) judge(visit);
  if (is_overrun_ || launches_.size() - bystanders_ >= kEnoughLaunches || steps_ > kMostKeptSteps / 2) start_afresh();
}

void FlagReplay::start_afresh() {
  const uint64_t next = latest_end_ + 1;
  clear();
  fresh_from_ = next;
}

void FlagReplay::judge(FunctionRef<void(StreamRace, uint64_t)> visit) {
  const size_t judged = std::exchange(judged_, launches_.size());
  const std::vector<Placed> accesses = replay(launches_);
  const auto side_of = [this](const Placed& placed) {
    return RaceSide{launches_[placed.launch].kernel.get(), placed.step->use, placed.step->site};
  };
  // Commands with no flags have further allowances, among themselves and towards flags.
  const auto is_ours_to_judge = [this](const Placed& one, const Placed& other) {
    return !launches_[one.launch].is_bystander || !(launches_[other.launch].is_bystander || other.is_flag());
  };
  std::map<std::pair<uint32_t, uint32_t>, std::pair<StreamRace, uint64_t>> races;
  const auto compare = [&](const Placed& one, const Placed& other) {
    if (other.launch < judged || (one.step->use == Use::kRead && other.step->use == Use::kRead) ||
        comes_after(launches_[other.launch], launches_[one.launch]))
      return;
    if (!is_ours_to_judge(one, other) || !is_ours_to_judge(other, one)) return;
    const FlagFault fault = fault_between(one, other);
    if (fault == FlagFault::kNone) return;
    const bool tolerated =
        fault == FlagFault::kNarrowFlag && (one.step->use == Use::kRead || other.step->use == Use::kRead);
    const std::pair race(StreamRace{.one = side_of(one),
                                    .other = side_of(other),
                                    .at = std::max(one.step->at, other.step->at),
                                    .flag_fault = fault,
                                    .tolerated = tolerated},
                         one.step->allocation_id);
    auto& kept = races.try_emplace({one.launch, other.launch}, race).first->second;
    if (kept.first.tolerated && !tolerated) kept = race;
  };
  // Data goes first, since one busy counter can use up all the comparisons.
  std::vector<Placed> data;
  std::ranges::remove_copy_if(accesses, std::back_inserter(data), &Placed::is_flag);
  for_each_overlap(data, compare);
  const auto is_elsewhere = [&](const Placed& placed) { return placed.device != accesses.front().device; };
  if (std::ranges::any_of(accesses, is_elsewhere)) for_each_overlap(accesses, compare);
  for (const auto& [launches, race] : races) visit(race.first, race.second);
}

}  // namespace wg::check
