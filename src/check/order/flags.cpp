#include "check/order/flags.h"

#include <mutex>

#include "engine/simt/worker.h"

namespace wg::check {
namespace {

constexpr size_t kBlockLevel = 0, kClusterLevel = 1, kGpuLevel = 2;

/// Calls `visit(lanes, first_word)` for each address of the access.
template <class Visit>
void for_each_flag(const engine::Access& access, Visit visit) {
  for (LaneMask left = access.lanes; left != 0;) {
    const unsigned lead = engine::first_lane(left);
    const LaneMask lanes =
        left & engine::lanes_where([&](unsigned lane) { return access.offsets[lane] == access.offsets[lead]; });
    visit(lanes, reinterpret_cast<uintptr_t>(access.pointer(lead)) / 4);
    left &= ~lanes;
  }
}

/// Where a flag keeps the reads that are over.
uintptr_t reads_at(uintptr_t word) { return ~word; }

size_t words_of(const engine::Access& access) { return (access.bytes + 3) / 4; }

size_t widest_level(const engine::Access& access) {
  return level_of(std::min(access.op.scope, engine::info_of(access.op.space).reach));
}

/// A block that is a cluster by itself keeps nothing for the cluster.
bool has_level(const engine::Context& context, size_t level) {
  return level != kClusterLevel || context.block->cluster->blocks.size() > 1;
}

/// An atomic that both acquires and releases passes on to each scope what it has acquired from the others. Wider scopes
/// get that before its store, since another worker may read it at once. Narrower ones run on this worker, and get it
/// after the load, when all that it acquires is known.
bool relays(const engine::Access& access) { return access.op.order == engine::Order::kAcquireRelease; }

}  // namespace

void GpuFlags::release(uintptr_t flag, const Clock& clock) {
  Shard& shard = shard_of(flag);
  const std::lock_guard lock(shard.lock);
  shard.flags[flag].join(clock);
  if (!has_releases()) has_releases_ = true;
}

Clock GpuFlags::released(uintptr_t flag) {
  Shard& shard = shard_of(flag);
  const std::lock_guard lock(shard.lock);
  const auto found = shard.flags.find(flag);
  return found == shard.flags.end() ? Clock() : found->second;
}

Clock Flags::released(size_t level, uintptr_t first, size_t words) const {
  Clock clock;
  for (uintptr_t word = first; word < first + words; ++word) {
    if (level == kGpuLevel) {
      clock.join(gpu_.released(word));
      continue;
    }
    const auto& flags = (level == kBlockLevel ? block_ : cluster_).flags[level];
    if (const auto found = flags.find(word); found != flags.end()) clock.join(found->second);
  }
  return clock;
}

void Flags::release(size_t level, uintptr_t first, size_t words, const Clock& clock) const {
  for (uintptr_t word = first; word < first + words && !clock.empty(); ++word) {
    level == kGpuLevel ? gpu_.release(word, clock)
                       : (level == kBlockLevel ? block_ : cluster_).flags[level][word].join(clock);
  }
}

void Flags::write(const engine::Context& context, const engine::Access& access) const {
  const uint32_t warp = context.warp->index;
  const bool releases = engine::releases(access.op.order);
  const size_t widest = widest_level(access), words = words_of(access);
  if (access.op.use == engine::Use::kWrite && widest == kGpuLevel && context.worker->grid.program.polls()) {
    const Clock reads = block_.finished_reads();
    if (!reads.empty()) for_each_flag(access, [&](LaneMask, uintptr_t first) { gpu_.release(reads_at(first), reads); });
  }
  if (!releases && !block_.has_fenced(warp)) return;
  for_each_flag(access, [&](LaneMask lanes, uintptr_t first) {
    Clock everything = releases ? block_.release(warp, lanes) : Clock();
    for (size_t level = 0; level <= widest; ++level) {
      if (!has_level(context, level)) continue;
      release(level, first, words, releases ? everything : block_.fenced(warp, lanes, level));
      if (relays(access) && level < widest) everything.join(released(level, first, words));
    }
  });
}

void Flags::read(const engine::Context& context, const engine::Access& access) const {
  const size_t widest = widest_level(access), words = words_of(access);
  if (block_.flags[kBlockLevel].empty() && cluster_.flags[kClusterLevel].empty() &&
      (widest < kGpuLevel || !gpu_.has_releases()))
    return;
  for_each_flag(access, [&](LaneMask lanes, uintptr_t first) {
    if (widest == kGpuLevel) block_.reads_seen.join(gpu_.released(reads_at(first)));
    for (size_t level = 0; level <= widest; ++level) {
      const Clock clock = released(level, first, words);
      engine::acquires(access.op.order) ? block_.acquire(context.warp->index, lanes, clock)
                                        : block_.read_relaxed(context.warp->index, lanes, level, clock);
      for (size_t narrower = 0; narrower < level && relays(access); ++narrower) {
        if (has_level(context, narrower)) release(narrower, first, words, clock);
      }
    }
  });
}

}  // namespace wg::check
