#include "check/stream/hand_offs.h"

#include <utility>

namespace wg::check {
namespace {

constexpr size_t kMostHandOffs = 256;
constexpr uint64_t kEveryDevice = ~uint64_t{0};

/// Whether `to` needs a fence of system scope to see what the kernel `from` writes.
bool is_remote(const Command& from, const Command& to) {
  return to.kind != Command::Kind::kHostAccess && to.stream && to.stream->device != from.stream->device;
}

}  // namespace

void HandOffs::Known::join(const Known& other) {
  whole.join(other.whole);
  partly.join(other.partly);
  flushed |= other.flushed;
}

void HandOffs::add(CommandStamp acquirer, uint64_t sequence, const StreamClock& released) {
  merge({acquirer, sequence, {released, released, kEveryDevice}});
}

void HandOffs::add(CommandStamp acquirer, uint64_t sequence, const Accessor& writer) {
  const Command& command = *writer.command;
  Known released{command.clock, command.clock, kEveryDevice};
  if (command.kind == Command::Kind::kKernel) {
    released.whole.remove(command.stamp);
    released.flushed = static_cast<uint64_t>(writer.fenced_system) << command.stream->device;
  }
  merge({acquirer, sequence, std::move(released)});
}

void HandOffs::merge(HandOff fresh) {
  for (HandOff& old : all_) {
    if (old.acquirer == fresh.acquirer && old.sequence == fresh.sequence) return old.released.join(fresh.released);
  }
  all_.push_back(std::move(fresh));
}

HandOffs::Known HandOffs::known_to(End end) const {
  const Command& command = *end.command;
  Known known{command.clock, command.clock};
  for (bool grew = true; grew;) {
    grew = false;
    for (const HandOff& hand_off : all_) {
      if (command.sequence <= hand_off.sequence || !known.partly.covers(hand_off.acquirer)) continue;
      if (end.phase.unheard && hand_off.acquirer == command.stamp) continue;
      grew |= !known.partly.covers(hand_off.released.partly);
      known.join(hand_off.released);
    }
  }
  return known;
}

bool HandOffs::precedes(End from, End to) const {
  const Known known = known_to(to);
  const bool released =
      from.phase.release == Footprint::Release::kNarrow
          ? !is_remote(*from.command, *to.command) || (known.flushed >> from.command->stream->device & 1) != 0
          : from.phase.release == Footprint::Release::kReleased;
  return (released ? known.partly : known.whole).covers(from.command->stamp);
}

bool HandOffs::ordered(End one, End other) const {
  return other.command->clock.covers(one.command->stamp) || precedes(one, other) || precedes(other, one);
}

FlagFault HandOffs::fault_between(End one, End other) const {
  // Flags often pass both ways. The way that lacks only a fence is then the one that was meant.
  FlagFault fault = FlagFault::kNone;
  for (const auto& [from, to] : {std::pair(one, other), std::pair(other, one)}) {
    if (!precedes({from.command}, {to.command})) continue;
    const bool heard = precedes({from.command}, to);
    if (heard &&
        (from.phase.release == Footprint::Release::kUnfenced || from.phase.release == Footprint::Release::kNarrow))
      return is_remote(*from.command, *to.command) ? FlagFault::kNoSystemRelease : FlagFault::kUnfenced;
    if (fault == FlagFault::kNone) fault = heard ? FlagFault::kAfterSetting : FlagFault::kBeforeReading;
  }
  return fault;
}

void HandOffs::settle(const StreamClock& settled) {
  std::erase_if(all_, [&](const HandOff& old) { return settled.covers(old.released.partly); });
}

void HandOffs::limit() {
  if (all_.size() <= kMostHandOffs) return;
  HandOff merged;
  const auto half = all_.begin() + kMostHandOffs / 2;
  for (auto old = all_.begin(); old != half; ++old) merged.released.join(old->released);
  *all_.erase(all_.begin(), half - 1) = std::move(merged);
}

}  // namespace wg::check
