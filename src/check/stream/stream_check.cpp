// Most programs order everything. A command that comes after all earlier ones is only put on a backlog, which the
// host's next synchronisation drops; its bytes are sorted into the history only if something unordered turns up.
#include "check/stream/stream_check.h"

#include <algorithm>

namespace wg::check {
namespace {

using Kind = Command::Kind;
using Strength = Mark::Strength;

constexpr size_t kMostBacklogWeight = 1 << 20;  // in touches, which take 40 bytes
constexpr size_t kCommandWeight = 128, kBitsWeight = 12;
constexpr size_t kMostPossibleRaces = 4096;
constexpr size_t kMostHandOffs = 256;
/// For a host that never synchronises. A freed allocation's own record still tells a race with its free.
constexpr size_t kMostLifetimeEnds = 1 << 14;

const Command& command_of(const Mark& mark) { return *mark.accessor->command; }
bool by_kernel(const Mark& mark) { return command_of(mark).kind == Kind::kKernel; }
bool moves_bytes(const Command& command) { return command.kind == Kind::kCopy || command.kind == Kind::kFill; }

/// Whether it may be a loop that waits for a value. An atomic that never stalled is more likely a counter.
bool polls(const Mark& mark) {
  return mark.strong() && (mark.use == Use::kRead || (mark.use == Use::kAtomic && mark.accessor->waited));
}

/// Whether a plain access by the host or a copy is the other end of this flag.
bool pairs_with_plain(const Mark& flag, const Mark& plain) {
  if (by_kernel(plain) || !flag.strong()) return false;
  if (plain.writes() && polls(flag)) return true;
  if (flag.strength != Strength::kSystem) return false;
  return !plain.writes() || (flag.use == Use::kAtomic && command_of(plain).kind == Kind::kHostAccess);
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

bool signals(const Mark& from, const Mark& to) {
  if (!from.writes() || to.use == Use::kWrite || (!from.strong() && !to.strong()) || !compatible(from, to))
    return false;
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
  const auto accessor = std::make_shared<const Accessor>(Accessor{
      .command = command, .stack_of = std::move(footprint.stack_of), .fenced = footprint.fenced, .waited = waited});

  // Not every access of the host is seen, so a kernel that can talk with it is taken to have done so.
  bool tells_host = false, hears_host = false;
  const memory::AddressSpace::Hold hold(memory_);
  for (const Footprint::Touch& touch : footprint.touches) {
    if (!touch.strong && !footprint.fenced_system) continue;
    const memory::Allocation* allocation = memory_.find(touch.page);
    const bool shared =
        !memory::AddressSpace::is_device_address(touch.page) || (allocation && allocation->host_visible());
    if (!shared) continue;
    tells_host |= touch.use != Use::kRead && (touch.system || footprint.fenced_system);
    hears_host |= touch.strong && touch.use != Use::kWrite && (touch.system || waited);
  }
  if (tells_host) hand_off(*accessor, {}, command->sequence);
  if (hears_host) assume_waited(*command, host);
  take({.accessor = accessor, .footprint = std::move(footprint)});
}

bool StreamCheck::ran(const CommandPtr& command, std::vector<MemorySpan> spans, bool changed_nothing) {
  if (spans.empty()) return false;
  return take(
      {.accessor = std::make_shared<const Accessor>(Accessor{.command = command, .changed_nothing = changed_nothing}),
       .spans = std::move(spans)});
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
  if (!primaries_.empty() && command.stream) check_early_start(accesses);
  if (accesses.footprint.launched_dependents) primaries_.emplace(command.stream->id, accesses);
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
      if (forth) hand_off(*old.accessor, command_of(mark).stamp, 0);
      if (back) hand_off(*mark.accessor, command_of(old).stamp, 0);
    }
  }
}

bool StreamCheck::find_races(const std::vector<Mark>& marks) {
  std::vector<const Accessor*> judged;  // one finding for a pair of commands is enough: one wait cures it
  bool races = false;
  for (const Mark& mark : marks) {
    const std::vector<Mark>* earlier = history_.marks_on(mark.allocation_id, mark.page);
    if (earlier == nullptr) continue;
    for (const Mark& old : *earlier) {
      if (command_of(mark).clock.covers(command_of(old).stamp) || compatible(mark, old)) continue;
      if (std::ranges::find(judged, old.accessor.get()) != judged.end()) continue;
      const std::optional<uint64_t> offset = mark.first_shared(old);
      if (!offset) continue;
      judged.push_back(old.accessor.get());
      if (ordered(command_of(old), command_of(mark))) continue;
      races = true;
      add_possible_race({old.accessor.get(), old.use, old.site_at(*offset)},
                        {mark.accessor.get(), mark.use, mark.site_at(*offset)}, mark.allocation_id,
                        mark.page + *offset);
    }
  }
  return races;
}

void StreamCheck::check_early_start(const Accesses& accesses) {
  const Command& command = *accesses.accessor->command;
  auto primary = primaries_.extract(command.stream->id);
  if (!primary || !command.overlaps_all_but || command.graph_launch != 0 ||
      command.overlaps_all_but->covers(primary.mapped().accessor->command->stamp))
    return;
  // What the primary only reads is left out: it may well have done so before it let its dependents start.
  History written;
  for (Mark& mark : primary.mapped().marks()) {
    if (mark.writes()) written.add(std::move(mark), {});
  }
  Footprint early = accesses.footprint;
  std::erase_if(early.touches, [](const Footprint::Touch& touch) { return !touch.early; });
  for (const Mark& mark : marks_of(accesses.accessor, early)) {
    const std::vector<Mark>* earlier = written.marks_on(mark.allocation_id, mark.page);
    if (earlier == nullptr) continue;
    for (const Mark& old : *earlier) {
      const std::optional<uint64_t> offset = compatible(mark, old) ? std::nullopt : mark.first_shared(old);
      if (!offset) continue;
      const memory::AddressSpace::Hold hold(memory_);
      return send(command_of(old), command,
                  describe({.one = {old.accessor.get(), old.use, old.site_at(*offset)},
                            .other = {mark.accessor.get(), mark.use, mark.site_at(*offset)},
                            .allocation = find_allocation(mark.allocation_id, mark.page + *offset),
                            .at = mark.page + *offset,
                            .starts_early = true}));
    }
  }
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

void StreamCheck::add_possible_race(RaceSide one, RaceSide other, uint64_t allocation_id, memory::Address at) {
  if (possible_races_.size() >= kMostPossibleRaces) return;
  const memory::AddressSpace::Hold hold(memory_);
  const memory::Allocation* allocation = find_allocation(allocation_id, at);
  const bool lacks_fence = std::ranges::any_of(hand_offs_, [&](const HandOff& hand_off) {
    const auto passes = [&](const Command& from, const Command& to) {
      return hand_off.unfenced == from.stamp && to.clock.covers(hand_off.acquirer);
    };
    return (one.use != Use::kRead && passes(*one.accessor->command, *other.accessor->command)) ||
           (other.use != Use::kRead && passes(*other.accessor->command, *one.accessor->command));
  });
  possible_races_.push_back(
      {one.accessor->command, other.accessor->command, describe({one, other, allocation, at, lacks_fence})});
}

const memory::Allocation* StreamCheck::find_allocation(uint64_t id, memory::Address at) const {
  const memory::Allocation* allocation = memory_.find(at);
  return allocation != nullptr && allocation->id == id ? allocation : nullptr;
}

void StreamCheck::hand_off(const Accessor& from, CommandStamp to, uint64_t sequence) {
  const Command& command = *from.command;
  HandOff fresh{.acquirer = to, .sequence = sequence, .released = command.clock};
  if (!from.fenced) {
    fresh.released.remove(command.stamp);
    fresh.unfenced = command.stamp;
  }
  for (HandOff& old : hand_offs_) {
    if (old.acquirer != to || old.sequence != sequence || old.unfenced != fresh.unfenced) continue;
    old.released.join(fresh.released);
    return;
  }
  hand_offs_.push_back(std::move(fresh));
}

void StreamCheck::assume_waited(const Command& command, StreamClock released) {
  if (!command.clock.covers(released)) hand_offs_.push_back({command.stamp, 0, std::move(released)});
}

void StreamCheck::assume_host_saw(const Command& command) {
  hand_offs_.push_back({{}, command.sequence, command.clock});
}

StreamClock StreamCheck::known_to(const Command& command) const {
  StreamClock known = command.clock;
  for (bool grew = true; grew;) {
    grew = false;
    for (const HandOff& hand_off : hand_offs_) {
      if (command.sequence <= hand_off.sequence || !known.covers(hand_off.acquirer)) continue;
      grew |= !known.covers(hand_off.released);
      known.join(hand_off.released);
    }
  }
  return known;
}

bool StreamCheck::ordered(const Command& one, const Command& other) const {
  return other.clock.covers(one.stamp) || known_to(other).covers(one.stamp) || known_to(one).covers(other.stamp);
}

StreamCheck::Freedom StreamCheck::freedom(const Command& access, uint64_t allocation_id, memory::Address page) {
  index_backlog();
  const std::vector<Mark>* marks = history_.marks_on(allocation_id, page);
  Freedom freedom = Freedom::kAll;
  if (marks == nullptr) return freedom;
  for (const Mark& mark : *marks) {
    if (mark.strength == Strength::kSystem || ordered(command_of(mark), access)) continue;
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
  bool any_race = false;
  for (PossibleRace& race : possible_races_) {
    if (ordered(*race.one, *race.other)) continue;
    any_race = true;
    send(*race.one, *race.other, std::move(race.finding));
  }
  if (!any_race && possible_races_.size() == kMostPossibleRaces)
    sink_.skipped("over 4,096 possible stream races arose while one launch ran, and the rest went unchecked");
  possible_races_.clear();
  // A host that only ever polls flags never settles anything. The oldest hand-offs then become one that all acquire.
  if (hand_offs_.size() <= kMostHandOffs) return;
  HandOff merged;
  const auto half = hand_offs_.begin() + kMostHandOffs / 2;
  for (auto old = hand_offs_.begin(); old != half; ++old) merged.released.join(old->released);
  *hand_offs_.erase(hand_offs_.begin(), half - 1) = std::move(merged);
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
  }
  std::erase_if(primaries_, [&](const auto& entry) { return settled_.covers(entry.second.accessor->command->stamp); });
  for (; !lifetime_ends_.empty() && settled_.covers(lifetime_ends_.front().first); lifetime_ends_.pop_front()) {
    const auto found = lifetimes_.find(lifetime_ends_.front().second);
    if (found == lifetimes_.end()) continue;
    if (!found->second.free || settled_.covers(found->second.free->command->stamp)) lifetimes_.erase(found);
  }
  if (possible_races_.empty())
    std::erase_if(hand_offs_,
                  [&](const HandOff& old) { return settled_.covers(old.released) && settled_.covers(old.unfenced); });
}

}  // namespace wg::check
