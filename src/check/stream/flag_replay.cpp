#include "check/stream/flag_replay.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "check/order/clock.h"

namespace wg::check {
namespace {

using Step = Footprint::Step;

constexpr size_t kMostLaunches = 64, kMostKeptSteps = 1 << 18, kMostComparisons = 1 << 22;

/// A plain access, with the flags that its cluster had set and read by then.
struct Placed {
  const Step* step;
  uint32_t launch;
  uint32_t epoch = 0;
  Clock known;

  uint64_t thread() const { return uint64_t{launch} << 32 | step->cluster; }
  bool follows(const Placed& other) const { return known.known(other.thread(), 0, other.epoch) != 0; }
};

bool comes_after(const FlagReplay::Launch& later, const FlagReplay::Launch& earlier) {
  return later.kernel->command->clock.covers(earlier.kernel->command->stamp);
}

std::vector<Placed> replay(const std::vector<FlagReplay::Launch>& launches) {
  std::vector<Placed> steps;
  for (uint32_t launch = 0; launch < launches.size(); ++launch) {
    for (const Step& step : launches[launch].steps) steps.push_back({&step, launch});
  }
  std::ranges::stable_sort(steps, {}, [](const Placed& placed) { return placed.step->time; });

  struct Thread {
    uint32_t epoch = 0;
    Clock known;
  };
  std::map<uint64_t, Thread> threads;
  std::vector<std::optional<Clock>> at_start(launches.size());
  const auto start_of = [&](uint32_t launch) {
    if (at_start[launch]) return *at_start[launch];
    Clock known;
    for (uint32_t earlier = 0; earlier < launch; ++earlier) {
      if (!comes_after(launches[launch], launches[earlier])) continue;
      const auto end = threads.lower_bound(uint64_t{earlier + 1} << 32);
      for (auto thread = threads.lower_bound(uint64_t{earlier} << 32); thread != end; ++thread) {
        known.join(thread->second.known);
        known.join(Clock(thread->first, UINT32_MAX, {}));
      }
    }
    return *(at_start[launch] = known);
  };
  std::unordered_map<memory::Address, Clock> flags;
  for (Placed& placed : steps) {
    const Step& step = *placed.step;
    const auto [found, added] = threads.try_emplace(placed.thread());
    Thread& thread = found->second;
    if (added) thread.known = start_of(placed.launch);
    placed.epoch = thread.epoch;
    placed.known = thread.known;
    if (step.kind == Step::Kind::kAccess) continue;
    if (step.kind == Step::Kind::kSetsFlag) thread.known.join(Clock(placed.thread(), ++thread.epoch, {}));
    for (memory::Address word = step.at / 4; word * 4 < step.at + step.bytes; ++word)
      step.kind == Step::Kind::kSetsFlag ? flags[word].join(thread.known) : thread.known.join(flags[word]);
  }
  std::erase_if(steps, [](const Placed& placed) { return placed.step->kind != Step::Kind::kAccess; });
  return steps;
}

}  // namespace

void FlagReplay::add(std::shared_ptr<const Accessor> kernel, std::vector<Step> steps) {
  steps_ += steps.size();
  if (given_up_ || launches_.size() == kMostLaunches || steps_ > kMostKeptSteps) return give_up();
  launches_.push_back({std::move(kernel), std::move(steps)});
}

void FlagReplay::note_hand_off(const Accessor& from, const Accessor& to) {
  const auto has_steps = [this](const Accessor& accessor) {
    return std::ranges::any_of(launches_, [&](const Launch& launch) { return launch.kernel.get() == &accessor; });
  };
  has_steps(from) && has_steps(to) ? void(shares_flags_ = true) : give_up();
}

void FlagReplay::give_up() {
  clear();
  given_up_ = true;
}

void FlagReplay::find_races(FunctionRef<void(StreamRace, uint64_t)> visit) {
  if (!shares_flags_ || judged_ == launches_.size()) return;
  const size_t judged = std::exchange(judged_, launches_.size());
  std::vector<Placed> accesses = replay(launches_);
  std::ranges::stable_sort(accesses, {}, [](const Placed& placed) { return placed.step->at; });
  const auto side_of = [this](const Placed& placed) {
    return RaceSide{launches_[placed.launch].kernel.get(), placed.step->use, placed.step->site};
  };
  std::set<std::pair<uint32_t, uint32_t>> found;
  size_t comparisons = 0;
  for (auto low = accesses.begin(); low != accesses.end(); ++low) {
    const memory::Address end = low->step->at + low->step->bytes;
    for (auto high = low + 1; high != accesses.end() && high->step->at < end; ++high) {
      if (++comparisons == kMostComparisons) return;
      const auto [one, other] = low->launch < high->launch ? std::pair(low, high) : std::pair(high, low);
      if (one->launch == other->launch || other->launch < judged ||
          one->step->allocation_id != other->step->allocation_id ||
          (one->step->use == Use::kRead && other->step->use == Use::kRead) ||
          comes_after(launches_[other->launch], launches_[one->launch]) || one->follows(*other) || other->follows(*one))
        continue;
      if (!found.emplace(one->launch, other->launch).second) continue;
      visit({side_of(*one), side_of(*other), nullptr, high->step->at, FlagFault::kOtherFlag}, one->step->allocation_id);
    }
  }
}

}  // namespace wg::check
