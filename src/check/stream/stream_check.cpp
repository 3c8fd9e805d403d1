// Most programs order everything. A command that comes after all earlier ones is only put on a backlog, which the
// host's next synchronisation drops; its bytes are sorted into the history only if something unordered turns up.
#include "check/stream/stream_check.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace wg::check {
namespace {

using Kind = Command::Kind;
using Strength = Mark::Strength;

constexpr size_t kMostBacklogWeight = 1 << 20;  // in touches, which take 40 bytes
constexpr size_t kCommandWeight = 128, kBitsWeight = 12;
constexpr size_t kMostPossibleRaces = 4096;
/// For a host that never synchronises. A freed allocation's own record still tells a race with its free.
constexpr size_t kMostLifetimeEnds = 1 << 14;

const Command& command_of(const Mark& mark) { return *mark.accessor->command; }
bool by_kernel(const Mark& mark) { return command_of(mark).kind == Kind::kKernel; }
bool by_host(const Mark& mark) { return command_of(mark).kind == Kind::kHostAccess; }
HandOffs::End end_of(const Mark& mark) { return {&command_of(mark), mark.phase}; }
RaceSide side_at(const Mark& mark, uint64_t offset) {
  return {mark.accessor.get(), mark.use, mark.site_at(offset), mark.phase};
}
bool moves_bytes(const Command& command) { return command.kind == Kind::kCopy || command.kind == Kind::kFill; }

/// Whether it may be a loop that waits for a value. An atomic that never stalled is more likely a counter.
bool polls(const Mark& mark) {
  const Accessor& accessor = *mark.accessor;
  return mark.strong() &&
         (mark.use == Use::kRead || (mark.use == Use::kAtomic && accessor.waited && accessor.reads_atomics));
}

/// Whether it may be a flag that is meant for the host.
bool faces_host(const Mark& mark) {
  return mark.strength == Strength::kSystem || (mark.strong() && mark.accessor->fenced_system);
}

/// Whether a plain access by the host or a copy is the other end of this flag.
bool pairs_with_plain(const Mark& flag, const Mark& plain) {
  if (by_kernel(plain) || !flag.strong()) return false;
  if (plain.writes() && polls(flag)) return true;
  // The host's atomics look like plain accesses, and its exchanges like writes.
  if (by_host(plain)) return faces_host(flag);
  return flag.strength == Strength::kSystem && !plain.writes();
}

/// Whether two unordered accesses to one byte are allowed.
bool compatible(const Mark& one, const Mark& other) {
  if (!one.writes() && !other.writes()) return true;
  if (one.strong() && other.strong()) {
    const bool one_device = command_of(one).stream->device == command_of(other).stream->device;
    return one_device || polls(one) || polls(other) ||
           (one.strength == Strength::kSystem && other.strength == Strength::kSystem);
  }
  if (one.writes() && other.writes() && moves_bytes(command_of(one)) && moves_bytes(command_of(other))) {
    return one.accessor->changed_nothing;
  }
  return pairs_with_plain(one, other) || pairs_with_plain(other, one);
}

/// What is wrong with two accesses that are not compatible, if they are to a flag that two devices share.
FlagFault fault_at_flag(const Mark& one, const Mark& other) {
  if (one.strong() && other.strong()) return FlagFault::kNarrowFlag;
  const auto resets = [](const Mark& fill, const Mark& flag) {
    return command_of(fill).kind == Kind::kFill && flag.strong() && flag.writes() &&
           command_of(fill).stream->device != command_of(flag).stream->device;
  };
  return resets(one, other) || resets(other, one) ? FlagFault::kLostSignal : FlagFault::kNone;
}

bool signals(const Mark& from, const Mark& to) {
  if (!from.writes() || (!from.strong() && !to.strong()) || !compatible(from, to)) return false;
  if (by_host(to)) return true;
  if (to.use == Use::kWrite) return false;
  if (by_host(from)) return true;
  if (to.accessor->ended < from.accessor->began) return false;  // the flag was read before it could be set
  return to.use == Use::kRead || to.accessor->waited || (from.accessor->fenced && to.accessor->fenced);
}

}  // namespace

size_t StreamCheck::Accesses::weight() const {
  return kCommandWeight + footprint.touches.size() + kBitsWeight * footprint.bit_pages + spans.size();
}

std::vector<Mark> StreamCheck::Accesses::marks() {
  return spans.empty() ? marks_of(accessor, footprint) : marks_of(accessor, spans);
}

void StreamCheck::kernel_ran(const CommandPtr& command, Footprint footprint, bool waited, const StreamClock& host) {
  const auto began = began_.find(command->sequence);
  const auto accessor = std::make_shared<const Accessor>(Accessor{.command = command,
                                                                  .stack_of = std::move(footprint.stack_of),
                                                                  .fenced = footprint.fenced,
                                                                  .fenced_system = footprint.fenced_system,
                                                                  .reads_atomics = footprint.reads_atomics,
                                                                  .had_too_many_steps = footprint.had_too_many_steps,
                                                                  .began = began != began_.end() ? began->second : 0,
                                                                  .ended = told_++,
                                                                  .waited = waited});
  const memory::AddressSpace::Hold hold(memory_);
  if (footprint.steps) {
    flag_replay_.add(accessor, *std::exchange(footprint.steps, std::nullopt));
  } else if (may_run_beside_others(*command) && std::ranges::none_of(footprint.touches, &Footprint::Touch::strong)) {
    flag_replay_.add_bystander(accessor, footprint, {});
  }
  assume_unseen_flags(*accessor, footprint, host);
  early_starts_.add(accessor, footprint, [&](StreamRace race, uint64_t allocation_id) {
    race.allocation = find_allocation(allocation_id, race.at);
    send(*race.one.accessor->command, *command, describe(race));
  });
  take({.accessor = accessor, .footprint = std::move(footprint)});
}

/// Where the host's accesses to a flag could not be seen, it is taken to have made them.
void StreamCheck::assume_unseen_flags(const Accessor& kernel, const Footprint& footprint, const StreamClock& host) {
  const Command& command = *kernel.command;
  bool sets_flag = false, tells_host = false, hears_host = false;
  for (const Footprint::Touch& touch : footprint.touches) {
    if (!touch.strong) continue;
    const memory::Allocation* allocation = memory_.find(touch.page);
    const bool has_view = memory::AddressSpace::is_device_address(touch.page);
    if (has_view && (allocation == nullptr || !allocation->host_visible())) continue;
    const bool sets = touch.use != Use::kRead && (touch.system || footprint.fenced_system);
    sets_flag |= sets;
    if (has_view && saw_host && saw_host(*allocation, command)) continue;
    tells_host |= sets;
    hears_host |= touch.use != Use::kWrite && (touch.system || kernel.waited);
  }
  if (tells_host) {
    hand_offs_.add({}, command.sequence, kernel);
    flag_replay_.give_up();
  }
  if (hears_host) assume_waited(command, host);
  // Programs also set a flag with a plain store after the fence. Which of the stores that is cannot be told.
  if (footprint.wrote_host_after_fence && !sets_flag) assume_host_saw(command);
}

void StreamCheck::lose_sight_of(uint64_t allocation_id) {
  index_backlog();
  history_.for_each_mark(allocation_id, [&](const Mark& mark) {
    if (by_kernel(mark) && mark.writes() && faces_host(mark)) {
      hand_offs_.add({}, command_of(mark).sequence, *mark.accessor);
      flag_replay_.give_up();
    }
    return true;
  });
}

bool StreamCheck::ran(const CommandPtr& command, std::vector<MemorySpan> spans, bool changed_nothing) {
  if (spans.empty()) return false;
  const uint64_t now = told_++;
  const auto accessor = std::make_shared<const Accessor>(
      Accessor{.command = command, .began = now, .ended = now, .changed_nothing = changed_nothing});
  if (command->kind != Kind::kHostAccess && may_run_beside_others(*command))
    flag_replay_.add_bystander(accessor, {}, spans);
  return take({.accessor = accessor, .spans = std::move(spans)});
}

bool StreamCheck::may_run_beside_others(const Command& command) const {
  return command.stream && (!all_before(command.clock) || began_.size() > began_.count(command.sequence));
}

void StreamCheck::named(const CommandPtr& command, std::span<const Reach> reaches) {
  seen_.add(command->stamp);
  std::vector<const Command*> judged;  // as in find_races
  for (const Reach& reach : reaches) {
    const uint64_t id = reach.span.allocation_id;
    if (const auto lifetime = lifetimes_.find(id); lifetime != lifetimes_.end()) {
      for (const auto& end : {lifetime->second.allocation, lifetime->second.free}) {
        if (!end || ordered(*end->command, *command)) continue;
        if (const auto side = Reaches::side_of(command, reach))
          add_possible_race({.accessor = end.get()}, {&side->accessor, side->use}, id, reach.span.first);
      }
      if (lifetime->second.judged) continue;
    }
    const auto is_open = [&](const Command& old) {
      return std::ranges::find(judged, &old) == judged.end() && !ordered(old, *command);
    };
    for (const Reaches::Clash& clash : reaches_.add(command, reach, settled_, is_open)) {
      judged.push_back(clash.earlier.accessor.command.get());
      add_possible_race({&clash.earlier.accessor, clash.earlier.use}, {&clash.later.accessor, clash.later.use}, id,
                        clash.at);
    }
  }
}

bool StreamCheck::take(Accesses accesses) {
  const Command& command = *accesses.accessor->command;
  if (!lifetimes_.empty()) check_lifetimes(accesses);
  const bool after_all = all_before(command.clock);
  seen_.add(command.stamp);
  if (after_all && command.noticed_late) return false;
  if (after_all) {
    backlog_weight_ += accesses.weight();
    backlog_.push_back(std::move(accesses));
    if (backlog_weight_ > kMostBacklogWeight && backlog_.size() > 1) index_backlog();
    return false;
  }
  index_backlog();
  std::vector<Mark> marks = accesses.marks();
  find_hand_offs(marks);
  const bool races = find_races(marks);
  if (!command.noticed_late) remember(std::move(marks));
  return races;
}

void StreamCheck::remember(std::vector<Mark> marks) {
  for (Mark& mark : marks) history_.add(std::move(mark), settled_);
}

void StreamCheck::index_backlog() {
  const auto is_freed = [&](const Mark& mark) {
    const auto found = lifetimes_.find(mark.allocation_id);
    return found != lifetimes_.end() && found->second.judged;
  };
  for (Accesses& accesses : backlog_) {
    std::vector<Mark> marks = accesses.marks();
    std::erase_if(marks, is_freed);
    remember(std::move(marks));
  }
  backlog_.clear();
  backlog_weight_ = 0;
}

void StreamCheck::find_hand_offs(const std::vector<Mark>& marks) {
  for (const Mark& mark : marks) {
    const std::vector<Mark>* earlier = history_.marks_on(mark.allocation_id, mark.page);
    if (earlier == nullptr) continue;
    for (const Mark& old : *earlier) {
      if (command_of(mark).clock.covers(command_of(old).stamp)) continue;
      const bool forth = signals(old, mark), back = signals(mark, old);
      if ((!forth && !back) || !mark.first_shared(old)) continue;
      flag_replay_.note_hand_off(*old.accessor, *mark.accessor);
      if ((old.accessor->had_too_many_steps || mark.accessor->had_too_many_steps || flag_replay_.is_overrun()) &&
          by_kernel(old) && by_kernel(mark) && command_of(old).stream->device != command_of(mark).stream->device) {
        sink_.skipped(
            "kernels on two devices that meet through flags are too long for their order to be checked in full; run "
            "them on less data too");
      }
      if (forth) hand_offs_.add(command_of(mark).stamp, 0, *old.accessor);
      if (back) hand_offs_.add(old.since, 0, *mark.accessor);
    }
  }
}

bool StreamCheck::find_races(const std::vector<Mark>& marks) {
  // Accesses in the same phases get the same verdict, so one pair stands for them all.
  std::set<std::tuple<const Accessor*, bool, Footprint::Release, bool, Footprint::Release>> judged;
  bool races = false;
  for (const Mark& mark : marks) {
    const std::vector<Mark>* earlier = history_.marks_on(mark.allocation_id, mark.page);
    if (earlier == nullptr) continue;
    for (const Mark& old : *earlier) {
      if (command_of(mark).clock.covers(command_of(old).stamp) || compatible(mark, old)) continue;
      const std::tuple phases(old.accessor.get(), old.phase.unheard, old.phase.release, mark.phase.unheard,
                              mark.phase.release);
      if (judged.contains(phases)) continue;
      const std::optional<uint64_t> offset = mark.first_shared(old);
      if (!offset) continue;
      judged.insert(phases);
      if (hand_offs_.ordered(end_of(old), end_of(mark))) continue;
      races = true;
      add_possible_race(side_at(old, *offset), side_at(mark, *offset), mark.allocation_id, mark.page + *offset,
                        fault_at_flag(old, mark));
    }
  }
  return races;
}

void StreamCheck::check_lifetimes(const Accesses& accesses) {
  std::vector<uint64_t> judged;
  const auto check = [&](uint64_t allocation_id, Use use, uint32_t site, const auto& first_byte) {
    const auto found = lifetimes_.find(allocation_id);
    if (found == lifetimes_.end() || std::ranges::find(judged, allocation_id) != judged.end()) return;
    judged.push_back(allocation_id);
    for (const auto& end : {found->second.allocation, found->second.free}) {
      if (!end || accesses.accessor->command->clock.covers(end->command->stamp)) continue;
      add_possible_race({.accessor = end.get()}, {accesses.accessor.get(), use, site}, allocation_id, first_byte());
    }
  };
  for (const MemorySpan& span : accesses.spans) check(span.allocation_id, span.use, 0, [&] { return span.first; });
  for (const Footprint::Touch& touch : accesses.footprint.touches) {
    check(touch.allocation_id, touch.use, touch.site, [&] {
      const Mark mark(accesses.accessor, touch);
      return touch.page + mark.first_shared(mark).value_or(0);
    });
  }
}

void StreamCheck::allocated(const CommandPtr& command, const memory::Allocation& allocation) {
  lifetimes_[allocation.id].allocation = std::make_shared<const Accessor>(Accessor{.command = command});
  lifetime_ends_.emplace_back(command->stamp, allocation.id);
}

void StreamCheck::freed(const CommandPtr& command, const memory::Allocation& allocation) {
  const auto accessor = std::make_shared<const Accessor>(Accessor{.command = command});
  Lifetime& lifetime = lifetimes_[allocation.id];
  lifetime.free = accessor;
  lifetime_ends_.emplace_back(command->stamp, allocation.id);
  if (lifetime.allocation && !command->clock.covers(lifetime.allocation->command->stamp)) {
    add_possible_race({.accessor = lifetime.allocation.get()}, {.accessor = accessor.get()}, allocation.id,
                      allocation.base);
  }
  if (!all_before(command->clock)) {
    index_backlog();
    history_.for_each_mark(allocation.id, [&](const Mark& mark) {
      if (ordered(command_of(mark), *command)) return true;
      const uint64_t offset = mark.first_shared(mark).value_or(0);
      add_possible_race({mark.accessor.get(), mark.use, mark.site_at(offset)}, {.accessor = accessor.get()},
                        allocation.id, mark.page + offset);
      return false;
    });
    const auto is_open = [&](const Command& old) { return !ordered(old, *command); };
    if (const auto user = reaches_.find_user(allocation.id, is_open))
      add_possible_race({&user->accessor, user->use}, {.accessor = accessor.get()}, allocation.id, allocation.base);
  }
  history_.forget(allocation.id);
  reaches_.forget(allocation.id);
  lifetime.judged = true;
  for (; lifetime_ends_.size() > kMostLifetimeEnds; lifetime_ends_.pop_front())
    lifetimes_.erase(lifetime_ends_.front().second);
}

void StreamCheck::add_possible_race(RaceSide one, RaceSide other, uint64_t allocation_id, memory::Address at,
                                    FlagFault fault) {
  if (possible_races_.size() >= kMostPossibleRaces) return;
  const memory::AddressSpace::Hold hold(memory_);
  const memory::Allocation* allocation = find_allocation(allocation_id, at);
  if (fault == FlagFault::kNone) fault = hand_offs_.fault_between(one.end(), other.end());
  possible_races_.push_back({one.accessor->command, other.accessor->command, one.phase, other.phase,
                             describe({one, other, allocation, at, fault})});
}

const memory::Allocation* StreamCheck::find_allocation(uint64_t id, memory::Address at) const {
  const memory::Allocation* allocation = memory_.find(at);
  return allocation != nullptr && allocation->id == id ? allocation : nullptr;
}

void StreamCheck::assume_waited(const Command& command, const StreamClock& released) {
  if (command.clock.covers(released)) return;
  hand_offs_.add(command.stamp, 0, released);
  flag_replay_.give_up();
}

void StreamCheck::assume_host_saw(const Command& command) {
  hand_offs_.add({}, command.sequence, command.clock);
  flag_replay_.give_up();
}

StreamCheck::Freedom StreamCheck::freedom(const Command& access, uint64_t allocation_id, memory::Address page) {
  index_backlog();
  const std::vector<Mark>* marks = history_.marks_on(allocation_id, page);
  Freedom freedom = Freedom::kAll;
  if (marks == nullptr) return freedom;
  for (const Mark& mark : *marks) {
    // A flag that a kernel has set is no race, but the host's reading of it must be seen.
    if ((mark.strength == Strength::kSystem && !mark.writes()) || hand_offs_.ordered(end_of(mark), {&access})) continue;
    if (mark.writes()) return Freedom::kNone;
    freedom = Freedom::kRead;
  }
  return freedom;
}

void StreamCheck::send(const Command& one, const Command& other, report::Finding finding) {
  if (on_race) on_race(one, other, finding);
  sink_.finding(std::move(finding));
}

void StreamCheck::report() {
  std::set<std::pair<const Command*, const Command*>> sent;  // one finding for a pair is enough: one wait cures it
  for (PossibleRace& race : possible_races_) {
    if (hand_offs_.ordered({race.one.get(), race.one_phase}, {race.other.get(), race.other_phase})) continue;
    if (sent.emplace(race.one.get(), race.other.get()).second) send(*race.one, *race.other, std::move(race.finding));
  }
  if (sent.empty() && possible_races_.size() == kMostPossibleRaces)
    sink_.skipped("over 4,096 possible stream races arose while one launch ran, and the rest went unchecked");
  flag_replay_.find_races([&](StreamRace race, uint64_t allocation_id) {
    const Command &one = *race.one.accessor->command, &other = *race.other.accessor->command;
    if (sent.contains({&one, &other}) || sent.contains({&other, &one})) return;
    const memory::AddressSpace::Hold hold(memory_);
    race.allocation = find_allocation(allocation_id, race.at);
    send(one, other, describe(race));
  });
  possible_races_.clear();
  hand_offs_.limit();
}

void StreamCheck::settle(const StreamClock& clock) {
  settled_.join(clock);
  while (!backlog_.empty() && settled_.covers(backlog_.front().accessor->command->stamp)) {
    backlog_weight_ -= backlog_.front().weight();
    backlog_.pop_front();
  }
  if (all_before(settled_)) {
    history_.clear();
    reaches_.clear();
    if (began_.empty()) flag_replay_.clear();
  }
  early_starts_.settle(settled_);
  for (; !lifetime_ends_.empty() && settled_.covers(lifetime_ends_.front().first); lifetime_ends_.pop_front()) {
    const auto found = lifetimes_.find(lifetime_ends_.front().second);
    if (found == lifetimes_.end()) continue;
    if (!found->second.free || settled_.covers(found->second.free->command->stamp)) lifetimes_.erase(found);
  }
  if (possible_races_.empty()) hand_offs_.settle(settled_);
}

}  // namespace wg::check
