#include "check/stream/reaches.h"

#include <algorithm>

namespace wg::check {
namespace {

/// For each allocation. Older ones that are still unordered with some stream are rare, and only their races are lost.
constexpr size_t kMostEntries = 64;

constexpr const char* kUnknownUse =
    "without PTX or a `const` parameter, a kernel's reads cannot be told from its writes; two reads would be no race";
constexpr const char* kSharedOut =
    "only the pointers that launches are given are known, and these may each use their own part of the buffer; "
    "`--on cpu` sees the bytes";

constexpr const char* kFlags =
    "one of these kernels may wait for a flag that the other sets; `--on cpu` sees whether that orders them";

bool may_signal(const Reach& from, const Reach& to) {
  return from.kernel && to.kernel && to.kernel->effects().has(engine::effect::kPolls) &&
         from.kernel->effects().has(engine::effect::kReleases);
}

bool holds(const MemorySpan& span, memory::Address at) {
  const uint64_t offset = at - span.first;
  if (span.rows == 1 || span.pitch == 0) return offset < span.width;
  return offset / span.pitch < span.rows && offset % span.pitch < span.width;
}

/// Two spans that overlap mostly do so at the start of one.
std::optional<memory::Address> meeting_of(const MemorySpan& one, const MemorySpan& other) {
  if (holds(one, other.first)) return other.first;
  return holds(other, one.first) ? std::optional(one.first) : std::nullopt;
}

bool is_repeat(const Reach& one, const Reach& other) {
  const auto key = [](const Reach& of) {
    return std::tie(of.span.first, of.span.width, of.span.rows, of.span.use, of.kernel, of.parameter_offset);
  };
  return key(one) == key(other);
}

bool suggests_parts(const Reach& one, const Reach& other) {
  if (one.kernel && other.kernel) return one.kernel == other.kernel && one.arguments != other.arguments;
  return (one.kernel && other.partial) || (other.kernel && one.partial);
}

/// cuDNN spreads one call over streams of its own, whose kernels share buffers in ways that only it knows.
bool is_librarys_own(const Command& one, const Command& other) {
  const auto spreads = [](binary::HostStack stack) { return stack.framework().spreads_calls; };
  return spreads(one.stack) && spreads(other.stack) && (spreads(one.stream->made) || spreads(other.stream->made));
}

bool surely_writes(const Reaches::Side& side) { return !side.accessor.vague && side.use == Use::kWrite; }

}  // namespace

std::optional<Reaches::Side> Reaches::side_of(const CommandPtr& command, const Reach& reach) {
  Side side{{.command = command, .doubt = reach.doubt}, reach.span.use};
  if (!reach.kernel) return side;
  const engine::PointerUse use = reach.kernel->use_at(reach.parameter_offset);
  if (use == engine::PointerUse::kUnused) return std::nullopt;
  side.accessor.vague = use == engine::PointerUse::kUnknown;
  side.use = use == engine::PointerUse::kRead     ? Use::kRead
             : use == engine::PointerUse::kAtomic ? Use::kAtomic
                                                  : Use::kWrite;
  return side;
}

std::vector<Reaches::Clash> Reaches::add(const CommandPtr& command, const Reach& reach, const StreamClock& settled,
                                         Filter is_open) {
  Uses& uses = allocations_[reach.span.allocation_id];
  std::erase_if(uses.entries, [&](const Entry& old) {
    const CommandStamp stamp = old.command->stamp;
    return settled.covers(stamp) || (command->clock.covers(stamp) && is_repeat(old.reach, reach));
  });
  std::vector<Clash> clashes;
  for (const Entry& old : uses.entries) {
    if (command->clock.covers(old.command->stamp)) continue;
    const std::optional<memory::Address> at = meeting_of(old.reach.span, reach.span);
    if (!at || is_librarys_own(*old.command, *command) || !is_open(*old.command)) continue;
    const std::optional<Side> earlier = side_of(old.command, old.reach), later = side_of(command, reach);
    if (!earlier || !later || (earlier->use == later->use && later->use != Use::kWrite)) continue;
    Clash& clash = clashes.emplace_back(Clash{*earlier, *later, *at});
    uses.shared_out |= suggests_parts(old.reach, reach);
    if (uses.shared_out && (old.reach.kernel || reach.kernel)) clash.later.accessor.doubt = kSharedOut;
    if (may_signal(old.reach, reach) || may_signal(reach, old.reach)) clash.later.accessor.doubt = kFlags;
    if ((earlier->accessor.vague || later->accessor.vague) && !surely_writes(*earlier) && !surely_writes(*later))
      clash.later.accessor.doubt = kUnknownUse;
  }
  if (uses.entries.size() == kMostEntries) uses.entries.erase(uses.entries.begin());
  uses.entries.push_back({command, reach});
  return clashes;
}

std::optional<Reaches::Side> Reaches::find_user(uint64_t allocation_id, Filter is_open) const {
  const auto uses = allocations_.find(allocation_id);
  std::optional<Side> user;
  if (uses == allocations_.end()) return user;
  for (const Entry& entry : uses->second.entries) {
    if ((user && user->accessor.doubt == nullptr) || !is_open(*entry.command)) continue;
    if (std::optional<Side> side = side_of(entry.command, entry.reach)) user = std::move(side);
  }
  return user;
}

}  // namespace wg::check
