#include "check/order/flags.h"

#include <mutex>

#include "engine/simt/whole_copy.h"
#include "engine/simt/worker.h"

namespace wg::check {
namespace {

constexpr size_t kBlockLevel = 0, kClusterLevel = 1, kGpuLevel = 2;

/// Calls `visit(lanes)` for each address of the access.
template <class Visit>
void for_each_flag(const engine::Access& access, Visit visit) {
  for (LaneMask left = access.lanes; left != 0;) {
    const unsigned lead = engine::first_lane(left);
    const LaneMask lanes =
        left & engine::lanes_where([&](unsigned lane) { return access.offsets[lane] == access.offsets[lead]; });
    visit(lanes);
    left &= ~lanes;
  }
}

/// Where a flag keeps the reads that are over.
uintptr_t reads_at(uintptr_t word) { return ~word; }

uintptr_t first_word(const engine::Access& access, unsigned lane) {
  return reinterpret_cast<uintptr_t>(access.pointer(lane)) / 4;
}

size_t words_of(const engine::Access& access) { return (access.bytes + 3) / 4; }

/// What one of a lane's words holds in `rows`, unless it is split between registers.
std::optional<uint32_t> word_in(const engine::Context& context, const engine::Access& access,
                                std::span<const engine::Row> rows, unsigned lane, size_t word) {
  const size_t words_each = access.op.element_bytes / 4;
  if (words_each == 0 || rows.empty()) return std::nullopt;
  return static_cast<uint32_t>(context.value(rows[word / words_each], lane) >> (word % words_each * 32));
}

uint32_t word_in_memory(uintptr_t word) {
  uint32_t value = 0;
  engine::copy_whole(&value, reinterpret_cast<const uint8_t*>(word * 4), sizeof value);
  return value;
}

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

void GpuFlags::visit(uintptr_t word, bool create, FunctionRef<void(Flag&)> use) {
  Shard& shard = shard_of(word);
  const std::lock_guard lock(shard.lock);
  if (create && !has_releases()) has_releases_ = true;
  const auto found = create ? shard.flags.try_emplace(word).first : shard.flags.find(word);
  if (found != shard.flags.end()) use(found->second);
}

bool Flags::is_empty(size_t widest) const {
  return block_.flags[kBlockLevel].empty() && cluster_.flags[kClusterLevel].empty() &&
         (widest < kGpuLevel || !gpu_.has_releases());
}

void Flags::visit(size_t level, uintptr_t word, bool create, FunctionRef<void(Flag&)> use) const {
  if (level == kGpuLevel) return gpu_.visit(word, create, use);
  auto& flags = (level == kBlockLevel ? block_ : cluster_).flags[level];
  const auto found = create ? flags.try_emplace(word).first : flags.find(word);
  if (found != flags.end()) use(found->second);
}

void Flags::release(const engine::Context& context, const engine::Access& access, unsigned lane, size_t level,
                    const Clock& clock) const {
  const bool stores = access.op.use == engine::Use::kWrite;
  const bool may_repeat =
      !engine::releases(access.op.order) && engine::has_lane(block_.releasing_warps, context.warp->index);
  for (size_t index = 0; index < words_of(access); ++index) {
    const uintptr_t word = first_word(access, lane) + index;
    visit(level, word, !clock.empty(), [&](Flag& flag) {
      flag.ever.join(clock);
      if (stores) {
        flag = {flag.ever, clock, may_repeat ? std::nullopt : word_in(context, access, access.stored, lane, index)};
      } else if (flag.value) {
        flag.latest.join(clock);
        flag.stored |= flag.value == word_in_memory(word);
      }
    });
  }
}

Clock Flags::acquire(const engine::Context& context, const engine::Access& access, unsigned lane, size_t level) const {
  Clock clock;
  for (size_t index = 0; index < words_of(access); ++index) {
    const uintptr_t word = first_word(access, lane) + index;
    visit(level, word, false, [&](Flag& flag) {
      const bool updates = access.op.use == engine::Use::kAtomic && flag.stored;
      const bool follows_store = flag.value && flag.value == word_in(context, access, access.loaded, lane, index);
      clock.join(follows_store ? flag.latest : flag.ever);
      if (updates) flag.value = word_in_memory(word);
    });
  }
  return clock;
}

void Flags::write(const engine::Context& context, const engine::Access& access) const {
  const uint32_t warp = context.warp->index;
  const bool releases = engine::releases(access.op.order);
  const size_t widest = widest_level(access);
  if (access.op.use == engine::Use::kWrite && widest == kGpuLevel && context.worker->grid.program.polls()) {
    if (const Clock reads = block_.finished_reads(); !reads.empty()) {
      for_each_flag(access, [&](LaneMask lanes) {
        const uintptr_t word = first_word(access, engine::first_lane(lanes));
        gpu_.visit(reads_at(word), true, [&](Flag& flag) { flag.ever.join(reads); });
      });
    }
  }
  if (!releases && !block_.has_fenced(warp) && is_empty(widest)) return;
  if (releases) block_.releasing_warps |= engine::lane_bit(warp);
  for_each_flag(access, [&](LaneMask lanes) {
    const unsigned lane = engine::last_lane(lanes);
    Clock everything = releases ? block_.release(warp, lanes) : Clock();
    const Clock to_block = releases ? Clock() : block_.fenced(warp, lanes, kBlockLevel);
    for (size_t level = 0; level <= widest; ++level) {
      if (!has_level(context, level)) continue;
      const bool is_alike =
          !releases && (level == kBlockLevel || block_.has_fenced_alike(warp, lanes, kBlockLevel, level));
      release(context, access, lane, level,
              releases   ? everything
              : is_alike ? to_block
                         : block_.fenced(warp, lanes, level));
      for (size_t index = 0; index < words_of(access) && relays(access) && level < widest; ++index)
        visit(level, first_word(access, lane) + index, false, [&](const Flag& flag) { everything.join(flag.ever); });
    }
  });
}

void Flags::read(const engine::Context& context, const engine::Access& access) const {
  const size_t widest = widest_level(access);
  if (is_empty(widest)) return;
  for_each_flag(access, [&](LaneMask lanes) {
    const unsigned lane = engine::first_lane(lanes);
    if (widest == kGpuLevel) {
      gpu_.visit(reads_at(first_word(access, lane)), false,
                 [&](const Flag& flag) { block_.reads_seen.join(flag.ever); });
    }
    for (size_t level = 0; level <= widest; ++level) {
      const Clock clock = acquire(context, access, lane, level);
      engine::acquires(access.op.order) ? block_.acquire(context.warp->index, lanes, clock)
                                        : block_.read_relaxed(context.warp->index, lanes, level, clock);
      if (access.op.trait == engine::Trait::kCounts && !access.loaded.empty()) block_.drawn.join(clock);
      for (size_t narrower = 0; narrower < level && relays(access); ++narrower) {
        if (has_level(context, narrower)) release(context, access, lane, narrower, clock);
      }
    }
  });
}

}  // namespace wg::check
