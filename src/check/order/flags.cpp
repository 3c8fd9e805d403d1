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

void Flags::write(const engine::Context& context, const engine::Access& access) const {
  const uint32_t warp = context.warp->index;
  const bool releases = engine::releases(access.op.order);
  if (access.op.use == engine::Use::kWrite && widest_level(access) == kGpuLevel &&
      context.worker->grid.program.polls()) {
    const Clock reads = block.finished_reads();
    if (!reads.empty()) for_each_flag(access, [&](LaneMask, uintptr_t first) { gpu.release(reads_at(first), reads); });
  }
  if (!releases && !block.has_fenced(warp)) return;
  const bool clustered = context.block->cluster->blocks.size() > 1;
  for_each_flag(access, [&](LaneMask lanes, uintptr_t first) {
    const Clock everything = releases ? block.release(warp, lanes) : Clock();
    for (size_t level = 0; level <= widest_level(access); ++level) {
      if (level == kClusterLevel && !clustered) continue;
      const Clock clock = releases ? everything : block.fenced(warp, lanes, level);
      for (uintptr_t word = first; word < first + words_of(access) && !clock.empty(); ++word) {
        level == kGpuLevel ? gpu.release(word, clock)
                           : (level == kBlockLevel ? block : cluster).flags[level][word].join(clock);
      }
    }
  });
}

void Flags::read(const engine::Context& context, const engine::Access& access) const {
  const size_t widest = widest_level(access);
  if (block.flags[kBlockLevel].empty() && cluster.flags[kClusterLevel].empty() &&
      (widest < kGpuLevel || !gpu.has_releases()))
    return;
  for_each_flag(access, [&](LaneMask lanes, uintptr_t first) {
    if (widest == kGpuLevel) block.reads_seen.join(gpu.released(reads_at(first)));
    for (size_t level = 0; level <= widest; ++level) {
      Clock clock;
      for (uintptr_t word = first; word < first + words_of(access); ++word) {
        if (level == kGpuLevel) {
          clock.join(gpu.released(word));
          continue;
        }
        const auto& flags = (level == kBlockLevel ? block : cluster).flags[level];
        if (const auto found = flags.find(word); found != flags.end()) clock.join(found->second);
      }
      engine::acquires(access.op.order) ? block.acquire(context.warp->index, lanes, clock)
                                        : block.read_relaxed(context.warp->index, lanes, level, clock);
    }
  });
}

}  // namespace wg::check
