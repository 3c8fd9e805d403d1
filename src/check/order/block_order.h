// What the threads of one block know, of each other and of other blocks. happens_before.h gives the model.
//
// The common cases need no clock: a barrier of the whole block
// raises `floor`, and __syncwarp() of a whole warp raises the warp's. Everything else is a Clock, shared by the lanes
// that have it.
//
// A fence remembers what its thread knew, and any later strong write publishes that. A strong read remembers what was
// published, and any later fence acquires it. Barriers pass both on, because "all threads fence, meet, and one sets the
// flag" is correct by the total order of __threadfence().
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "check/order/clock.h"
#include "engine/ir/memory_op.h"

namespace wg::check {

using engine::LaneMask;

/// Scopes that differ inside one launch: block, cluster, GPU.
constexpr size_t kScopeLevels = 3;
constexpr size_t level_of(engine::Scope scope) { return std::min(static_cast<size_t>(scope), kScopeLevels - 1); }

struct Stamp {
  uint32_t block;  // clusters are numbered together
  uint32_t time;
  Actor actor;

  bool operator==(const Stamp&) const = default;
};

/// Some fences order only a part of what a thread knows. That part is passed on like the rest, under a key of its own.
/// kSignalled is what an agent has itself told an mbarrier of.
enum class Facet : uint8_t {
  kAll,
  kSharedMemory,
  kMbarrierInits,
  kSharedToAsyncProxy,
  kGlobalToAsyncProxy,
  kSignalled
};

/// What has been released at one word, to one scope.
struct Flag {
  Clock ever;
  /// By the latest store and the atomics since. It holds for whoever reads `value`.
  Clock latest;
  std::optional<uint32_t> value;
  bool stored = false;  // that store has been seen to reach memory
};

class BlockOrder {
 public:
  /// What lanes know, and what they have on the way out and in, for each scope.
  struct View {
    Clock known;
    std::array<Clock, kScopeLevels> fenced, pending;

    void join(const View& other);
    bool operator==(const View&) const = default;
  };

  void reset(uint32_t id, uint32_t warps, uint32_t cluster_size);

  /// Just after `reset`: all its threads come after this.
  void inherit(const Clock& clock) { common_.known = clock; }
  /// All that it has done and learned. Only once all its threads have exited.
  Clock bequest();

  uint32_t id() const { return id_; }
  /// The stamp of an access that an agent of the warp makes now. Not for Agent::kMbarrier.
  [[gnu::always_inline]] Stamp stamp(uint32_t warp, engine::Agent agent) const {
    if (agent == engine::Agent::kThread) return {id_, time_of(warp), static_cast<Actor>(warp)};
    const bool counts_groups = engine::info_of(agent).completion == engine::Completion::kWarpgroupGroups;
    return {id_, counts_groups ? warps_[warp].group_counts[actors::index_of(agent)] : time_of(warp),
            actors::of(agent, warp)};
  }
  uint32_t time_of(uint32_t warp) const { return has_used_warps_ ? std::max(warps_[warp].time, floor_) : floor_; }
  Stamp stamp_of_mbarrier(uint32_t offset) { return {id_, mbarriers_[offset].phase, actors::of_mbarrier(offset)}; }

  // Questions. "Known" is said of the lanes of the stamp's actor.

  bool is_before_barrier(const Stamp& stamp) const {
    return stamp.block == id_ && stamp.actor < engine::kWarpSize && stamp.time < floor_;
  }
  LaneMask known_to_block(const Stamp& stamp) const {
    if (is_before_barrier(stamp)) return engine::kAllLanes;
    return common_.known.known(key_of(stamp.block), stamp.actor, stamp.time);
  }
  /// To each one of `lanes`, beyond `known_to_block` and leaving out what a lane knows only of itself.
  LaneMask known_to_all(uint32_t warp, LaneMask lanes, const Stamp& stamp) const;
  /// Exact.
  LaneMask known_to_lane(uint32_t warp, unsigned lane, const Stamp& stamp) const;
  /// To some one of `lanes`, through a fence for that facet.
  LaneMask known_for(Facet facet, uint32_t warp, LaneMask lanes, const Stamp& stamp) const;
  /// To the block as it exits. Only once all its threads have.
  LaneMask known_at_exit(const Stamp& stamp);
  /// The first group of wgmmas that a warp of this block began, with a wgmma.fence, after this access of its threads.
  std::optional<Stamp> product_after(const Stamp& access) const;
  /// What the lane would know after a fence.
  LaneMask pending_for(uint32_t warp, unsigned lane, const Stamp& stamp) const;

  // Synchronisation.

  void sync_warp(uint32_t warp, LaneMask lanes, bool whole);
  void sync_block();
  void arrive(uint32_t warp, uint32_t barrier);
  void complete(uint32_t barrier, uint32_t waiting_warps);
  void fence(uint32_t warp, LaneMask lanes, engine::Order order, engine::Scope scope);
  void fence_only(Facet facet, uint32_t warp, LaneMask lanes, engine::Order order, engine::Scope scope);
  /// What the warp passes to its cluster's barrier.
  ///
  /// Even a relaxed arrival releases the mbarriers that the warp has initialised: to the cluster if it has run
  /// fence.mbarrier_init since its last arrival, and otherwise to its block. CUTLASS for sm_100 initialises one after
  /// that fence, and CUB's scan has no fence.
  Clock arrive_at_cluster(uint32_t warp, bool releases);
  /// `arrived` is all that was passed to that barrier.
  void pass_cluster_barrier(uint32_t warp, Clock arrived);
  void fence_proxy(Facet facet, uint32_t warp, LaneMask lanes);

  /// All that `lanes` know, their own accesses included.
  Clock release(uint32_t warp, LaneMask lanes);
  /// What a relaxed write by `lanes` publishes to a scope.
  Clock fenced(uint32_t warp, LaneMask lanes, size_t level);
  bool has_fenced(uint32_t warp) const;
  void acquire(uint32_t warp, LaneMask lanes, const Clock& clock);
  void read_relaxed(uint32_t warp, LaneMask lanes, size_t level, const Clock& clock);

  void begin_product(uint32_t warp);
  void commit(uint32_t warp, LaneMask lanes, engine::Agent agent);
  void wait(uint32_t warp, LaneMask lanes, engine::Agent agent, uint32_t pending);
  /// The end of the operations that `lanes` have given to an agent which works for each lane by itself, as the agent
  /// signals it to an mbarrier.
  Clock issued_so_far(uint32_t warp, LaneMask lanes, engine::Agent agent);

  void arrive_at_mbarrier(uint32_t offset, const Clock& clock) { mbarriers_[offset].arriving.join(clock); }
  void complete_mbarrier(uint32_t offset);
  const Clock& completed_mbarrier(uint32_t offset) { return mbarriers_[offset].completed; }

  /// What has been released at each flag to this block and, in the first block of a cluster, to the cluster.
  std::array<std::unordered_map<uintptr_t, Flag>, 2> flags;
  /// The warps that have made a releasing write. A later store of theirs may release again what that did.
  uint32_t releasing_warps = 0;
  /// What was released at the counters from which the block's threads have drawn a number.
  Clock drawn;
  bool has_drawn_after(const Stamp& stamp) const {
    return drawn.known(key_of(stamp.block), stamp.actor, stamp.time) != 0;
  }
  /// Reads of other blocks that are known to be over, though nothing released them; see Flags. What the block has seen
  /// counts from its next barrier on.
  Clock reads_seen, reads_over;
  /// The block's own reads before its last barrier, and `reads_seen`.
  Clock finished_reads() const;
  bool is_read_over(const Stamp& stamp) const {
    return reads_over.known(key_of(stamp.block), stamp.actor, stamp.time) != 0;
  }
  /// In the first block of a cluster: its barrier.
  Clock cluster_arriving, cluster_completed;

 private:
  struct LaneGroup {
    LaneMask lanes = 0;
    View view;
    /// A lane's fence covers its own accesses before this time. Kept out of `view`, where its neighbours would get
    /// them.
    std::array<uint32_t, kScopeLevels> fence_times{};
  };

  struct Commit {
    LaneMask lanes;
    uint32_t time;
  };

  struct Product {
    uint32_t time, group;
  };

  struct WarpOrder {
    uint32_t time = 0, floor = 0;
    std::vector<LaneGroup> groups;  // disjoint; a lane in none knows only what the block does
    bool waited = false;            // `done` is in use
    std::vector<Product> products;  // the latest, at their fences
    // By actors::index_of.
    std::array<uint32_t, actors::kWarpgroupAgents> group_counts{};
    std::array<std::vector<Commit>, actors::kLaneGroupAgents> commits;
    std::array<std::array<uint32_t, engine::kWarpSize>, actors::kLaneGroupAgents> done{};
  };

  struct MbarrierOrder {
    uint32_t phase = 0;
    Clock arriving, completed;
  };

  static uint64_t key_of(uint32_t block, Facet facet = Facet::kAll) {
    return uint64_t{block} * 8 + static_cast<uint64_t>(facet);
  }
  /// What `clock` knows of the cluster as `from`, under the facet `to`.
  Clock refaceted(const Clock& clock, Facet from, Facet to) const;
  /// The part of `clock` that a fence for the facet passes on.
  Clock narrowed(const Clock& clock, Facet facet) const;
  uint32_t tick(uint32_t warp) {
    has_used_warps_ = true;
    return warps_[warp].time = ++counter_;
  }
  Clock own(uint32_t warp, LaneMask lanes, uint32_t time);
  void add_own_entries(uint32_t warp, LaneMask lanes, uint32_t time);
  /// What `lanes` bring to a barrier, without their own accesses. They leave their groups if `leave` is set.
  View gather(uint32_t warp, LaneMask lanes, bool leave);
  template <class Change>
  void update(uint32_t warp, LaneMask lanes, Change change);

  uint32_t id_ = 0, cluster_size_ = 1;
  uint32_t counter_ = 0, floor_ = 0;
  bool has_groups_ = false;
  bool has_used_warps_ = false;  // if not, `warps_` are as `reset` leaves them
  View common_;
  // See `arrive_at_cluster`.
  Clock unfenced_inits_;
  uint32_t init_fencing_warps_ = 0;
  std::vector<WarpOrder> warps_;
  std::vector<Clock::Entry> entries_;  // of a clock that is being made
  std::unordered_map<uint32_t, View> barriers_;
  std::unordered_map<uint32_t, MbarrierOrder> mbarriers_;
};

}  // namespace wg::check
