#include "check/stream/hand_offs.h"

#include <utility>

namespace wg::check {
namespace {

constexpr size_t kMostHandOffs = 256;

}  // namespace

void HandOffs::Known::join(const Known& other) {
  whole.join(other.whole);
  partly.join(other.partly);
}

void HandOffs::add(CommandStamp acquirer, uint64_t sequence, const StreamClock& released) {
  merge({acquirer, sequence, {released, released}});
}

void HandOffs::add(CommandStamp acquirer, uint64_t sequence, const Command& writer) {
  Known released{writer.clock, writer.clock};
  if (writer.kind == Command::Kind::kKernel) released.whole.remove(writer.stamp);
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
  return (from.phase.release == Footprint::Release::kReleased ? known.partly : known.whole).covers(from.command->stamp);
}

bool HandOffs::ordered(End one, End other) const {
  return other.command->clock.covers(one.command->stamp) || precedes(one, other) || precedes(other, one);
}

FlagFault HandOffs::fault_between(End one, End other) const {
  for (const auto& [from, to] : {std::pair(one, other), std::pair(other, one)}) {
    if (!precedes({from.command}, {to.command})) continue;
    if (!precedes({from.command}, to)) return FlagFault::kBeforeReading;
    return from.phase.release == Footprint::Release::kUnfenced ? FlagFault::kUnfenced : FlagFault::kAfterSetting;
  }
  return FlagFault::kNone;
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
