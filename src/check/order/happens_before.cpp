#include "check/order/happens_before.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "check/common/checked_launch.h"
#include "check/order/family.h"
#include "check/order/flags.h"
#include "engine/simt/whole_copy.h"

namespace wg::check {
namespace {

/// For each warp of a block, the latest few places that it has read strongly, and what it left there.
struct SeenValues {
  struct Seen {
    const uint8_t* place = nullptr;
    uint64_t value = 0;
    uint32_t bytes = 0;
    LaneMask lanes = 0;
    Stamp stamp{};
    std::optional<uint64_t> reset_to;  // by a plain store that came after this read
  };

  /// Loads and atomics have so many each, newest first, so that a run of either keeps the other's.
  static constexpr size_t kKept = 2;

  void add(const engine::Context& context, const engine::Access& access) {
    // Lanes take their turns in order, so only the last has seen the others' updates.
    const unsigned lane = engine::last_lane(access.lanes);
    Seen* const newest = &all[(2 * context.warp->index + (access.op.use == engine::Use::kAtomic ? 1 : 0)) * kKept];
    if (newest->place != access.pointer(lane)) std::shift_right(newest, newest + kKept, 1);
    *newest = {.place = access.pointer(lane),
               .bytes = std::min<uint32_t>(access.bytes, sizeof newest->value),
               .lanes = engine::lane_bit(lane),
               .stamp = order_of(*context.block).stamp(context.warp->index, engine::Agent::kThread)};
    engine::copy_whole(&newest->value, newest->place, newest->bytes);
  }

  std::array<Seen, 2 * kKept * actors::kMostWarps> all;
};

/// What the workers of a launch share.
struct SharedOrder {
  GpuFlags& flags;
  Kin* kin;
  /// If not, the kernel has no fence, releases nothing and uses the result of no strong read.
  bool passes_flags;
};

engine::EventMask order_events(bool passes_flags) {
  using engine::Event;
  const engine::EventMask always{Event::kFence, Event::kBarrier, Event::kAsyncGroup, Event::kMbarrier,
                                 Event::kBlockEnd};
  return passes_flags ? always.with({Event::kStrongWrite, Event::kStrongRead}) : always;
}

/// Turns one worker's events into changes of its blocks' orders.
class OrderObserver final : public engine::Observer {
 public:
  explicit OrderObserver(const SharedOrder& shared)
      : Observer(order_events(shared.passes_flags)), gpu_flags_(shared.flags), kin_(shared.kin) {}

  Clock ended;  // in a family: its blocks that have

 private:
  using Context = engine::Context;

  /// What belongs to a whole cluster is kept in its first block.
  static BlockOrder& cluster_order_of(const engine::Block& block) { return order_of(block.cluster->blocks.front()); }
  Flags flags_of(const Context& context) {
    return {order_of(*context.block), cluster_order_of(*context.block), gpu_flags_};
  }

  bool on_block_start(engine::Block& block) override {
    const auto cluster_size = static_cast<uint32_t>(block.cluster->blocks.size());
    const uint32_t first = kin_ != nullptr ? kin_->first_block : 0;
    auto& order = block.attached.get<BlockOrder>();
    order.reset(static_cast<uint32_t>(first + block.cluster->index * cluster_size + block.rank),
                static_cast<uint32_t>(block.warps.size()), cluster_size);
    if (kin_ != nullptr) order.inherit(kin_->known);
    return true;
  }

  void on_block_end(engine::Block& block) override {
    if (kin_ != nullptr) ended.join(order_of(block).bequest());
  }

  void on_strong_write(Context& context, const engine::Access& access) override {
    if (engine::info_of(access.op.space).contended && !access.stored.empty()) flags_of(context).write(context, access);
  }

  void on_strong_read(Context& context, const engine::Access& access) override {
    flags_of(context).read(context, access);
    if (!access.loaded.empty()) context.block->attached.get<SeenValues>().add(context, access);
  }

  void on_fence(Context& context, engine::Fence fence) override {
    BlockOrder& order = order_of(*context.block);
    const uint32_t warp = context.warp->index;
    switch (fence.kind) {
      case engine::Fence::Kind::kMemory:
        return order.fence(warp, context.active, fence.order, fence.scope);
      case engine::Fence::Kind::kSharedMemory:
        return order.fence_only(Facet::kSharedMemory, warp, context.active, fence.order, fence.scope);
      case engine::Fence::Kind::kMbarrierInit:
        return order.fence_only(Facet::kMbarrierInits, warp, context.active, fence.order, fence.scope);
      case engine::Fence::Kind::kAsyncProxy:
        if (fence.space != ptx::Space::kGlobal) order.fence_proxy(Facet::kSharedToAsyncProxy, warp, context.active);
        if (fence.space != ptx::Space::kShared) order.fence_proxy(Facet::kGlobalToAsyncProxy, warp, context.active);
        return;
      case engine::Fence::Kind::kMatrixRegisters:
        return order.begin_product(warp);
    }
  }

  void on_warp_sync(engine::Warp& warp, LaneMask lanes) override {
    order_of(*warp.block).sync_warp(warp.index, lanes, lanes == warp.launched);
  }

  void on_barrier_arrive(engine::Warp& warp, uint32_t barrier) override {
    order_of(*warp.block).arrive(warp.index, barrier);
  }

  void on_barrier_complete(engine::Block& block, uint32_t barrier) override {
    const engine::Barrier& state = block.barriers[barrier];
    if (state.expected != 0) order_of(block).complete(barrier, state.waiting_warps);
    if (orders_whole_block(block, state)) order_of(block).sync_block();
  }

  void on_cluster_arrive(engine::Warp& warp, bool release) override {
    cluster_order_of(*warp.block).cluster_arriving.join(order_of(*warp.block).arrive_at_cluster(warp.index, release));
  }

  void on_cluster_complete(engine::Cluster& cluster) override {
    BlockOrder& order = order_of(cluster.blocks.front());
    order.cluster_completed = order.cluster_arriving;
  }

  void on_cluster_wait(engine::Warp& warp) override {
    order_of(*warp.block).pass_cluster_barrier(warp.index, cluster_order_of(*warp.block).cluster_completed);
  }

  void on_commit(Context& context, engine::Agent agent) override {
    order_of(*context.block).commit(context.warp->index, context.active, agent);
  }

  void on_wait(Context& context, engine::Agent agent, uint32_t pending) override {
    order_of(*context.block).wait(context.warp->index, context.active, agent, pending);
  }

  void on_mbarrier_arrive(Context& context, engine::Mbarrier mbarrier, LaneMask lanes, engine::Agent agent,
                          engine::Order order) override {
    BlockOrder& own = order_of(*context.block);
    const uint32_t warp = context.warp->index;
    const Clock clock = agent != engine::Agent::kThread ? own.issued_so_far(warp, lanes, agent)
                        : engine::releases(order)       ? own.release(warp, lanes)
                                                        : own.fenced(warp, lanes, 0);
    order_of(*mbarrier.block).arrive_at_mbarrier(mbarrier.offset, clock);
  }

  void on_mbarrier_complete(engine::Mbarrier mbarrier) override {
    order_of(*mbarrier.block).complete_mbarrier(mbarrier.offset);
  }

  void on_mbarrier_pass(Context& context, engine::Mbarrier mbarrier, LaneMask lanes, engine::Order order) override {
    const Clock& clock = order_of(*mbarrier.block).completed_mbarrier(mbarrier.offset);
    BlockOrder& own = order_of(*context.block);
    engine::acquires(order) ? own.acquire(context.warp->index, lanes, clock)
                            : own.read_relaxed(context.warp->index, lanes, 0, clock);
  }

  GpuFlags& gpu_flags_;
  const Kin* kin_;
};

class LaunchOrder final : public WorkerObservers<OrderObserver, SharedOrder> {
 public:
  explicit LaunchOrder(const CheckedLaunch& launch)
      : WorkerObservers(shared_),
        shared_{launch.hooks.kin ? launch.hooks.kin->family->attached.get<GpuFlags>() : own_flags_,
                launch.hooks.kin.get(),
                launch.hooks.kin ||
                    launch.spec().kernel->program().effects.has(engine::effect::kPolls | engine::effect::kReleases |
                                                                engine::effect::kNarrowScope)} {
    if (shared_.kin != nullptr) shared_.kin->first_block = shared_.kin->family->add(launch.spec());
  }

 private:
  void on_end(engine::Outcome /*outcome*/) override {
    if (shared_.kin == nullptr) return;
    for (const auto& worker : workers) shared_.kin->known.join(worker->ended);
  }

  GpuFlags own_flags_;
  SharedOrder shared_;
};

}  // namespace

bool has_seen_value(const engine::Context& context, const engine::Access& access, unsigned lane, const void* stored) {
  auto* values = context.block->attached.find<SeenValues>();
  if (values == nullptr) return false;
  const BlockOrder& order = order_of(*context.block);
  for (SeenValues::Seen& seen : values->all) {
    if (seen.place != access.pointer(lane) || seen.stamp.block != order.id() || seen.bytes < access.bytes ||
        (order.known_to_lane(context.warp->index, lane, seen.stamp) & seen.lanes) == 0)
      continue;
    if (seen.reset_to && std::memcmp(seen.place, &*seen.reset_to, seen.bytes) == 0) return true;
    if (std::memcmp(seen.place, &seen.value, seen.bytes) != 0) continue;
    std::memcpy(&seen.reset_to.emplace(seen.value), stored, access.bytes);
    return true;
  }
  return false;
}

// A block outside the sample is followed too, since order passes through it.
LaunchCheck observe_order(CheckedLaunch& launch) {
  return launch.checks.race ? std::make_unique<LaunchOrder>(launch) : nullptr;
}

}  // namespace wg::check
