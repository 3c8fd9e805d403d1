#include "check/stream/early_starts.h"

#include <algorithm>

namespace wg::check {
namespace {

constexpr size_t kMostPrimaries = 16;  // a dependent mostly runs right after its primary

}  // namespace

const EarlyStarts::Primary* EarlyStarts::find(CommandStamp stamp) const {
  const auto found =
      std::ranges::find(primaries_, stamp, [](const Primary& primary) { return primary.accessor->command->stamp; });
  return found == primaries_.end() ? nullptr : &*found;
}

void EarlyStarts::compare(const Primary& primary, const std::shared_ptr<const Accessor>& kernel, Footprint early,
                          bool tolerated, Reporter report) {
  // A flag can stand in for the wait. With no fence and no spinning, a strong read is more likely of a counter.
  const bool flags_order = kernel->fenced || kernel->waited || primary.accessor->fenced;
  std::erase_if(early.touches, [&](const Footprint::Touch& touch) {
    return !touch.phase.unwaited || (flags_order && !touch.phase.unheard);
  });
  if (early.touches.empty()) return;
  History overlapped;
  Footprint footprint = primary.footprint;
  for (Mark& mark : marks_of(primary.accessor, footprint)) overlapped.add(std::move(mark), {});
  for (const Mark& mark : marks_of(kernel, early)) {
    const std::vector<Mark>* earlier = overlapped.marks_on(mark.allocation_id, mark.page);
    if (earlier == nullptr) continue;
    for (const Mark& old : *earlier) {
      const bool allowed = (!mark.writes() && !old.writes()) || (mark.strong() && old.strong());
      const std::optional<uint64_t> offset = allowed ? std::nullopt : mark.first_shared(old);
      if (!offset) continue;
      return report({.one = {old.accessor.get(), old.use, old.site_at(*offset)},
                     .other = {mark.accessor.get(), mark.use, mark.site_at(*offset)},
                     .at = mark.page + *offset,
                     .starts_early = true,
                     .tolerated = tolerated},
                    mark.allocation_id);
    }
  }
}

void EarlyStarts::add(const std::shared_ptr<const Accessor>& kernel, const Footprint& footprint, Reporter report) {
  const Command& command = *kernel->command;
  for (const Overlap& overlap : command.overlaps) {
    const Primary* primary = find(overlap.primary);
    if (primary == nullptr) continue;
    compare(*primary, kernel, footprint, overlap.tolerated, report);
    if (!primary->passes_on || command.overlaps.size() > 1) continue;
    for (const Overlap& further : primary->accessor->command->overlaps) {
      const Primary* older = overlap.ended.covers(further.primary) ? nullptr : find(further.primary);
      if (older != nullptr) compare(*older, kernel, footprint, overlap.tolerated || further.tolerated, report);
    }
  }
  if (!footprint.launched_dependents && !command.triggers_at_start) return;
  Primary& primary = primaries_.emplace_back(Primary{kernel, footprint, footprint.triggered_unordered});
  // A read is over once its warp has gone on. A write reaches the dependent only through the wait.
  std::erase_if(primary.footprint.touches, [&](const Footprint::Touch& touch) {
    return touch.use == Use::kRead && !touch.phase.triggered && !command.triggers_at_start;
  });
  if (primaries_.size() > kMostPrimaries) primaries_.pop_front();
}

void EarlyStarts::settle(const StreamClock& settled) {
  std::erase_if(primaries_, [&](const Primary& primary) { return settled.covers(primary.accessor->command->stamp); });
}

}  // namespace wg::check
