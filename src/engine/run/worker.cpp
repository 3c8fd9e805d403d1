// Which clusters a worker holds, and whose turn it is among them.
#include "engine/run/worker.h"

#include <fmt/core.h>
#include <sched.h>
#include <xmmintrin.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "engine/run/budgets.h"
#include "engine/run/output_limit.h"
#include "engine/run/stall_probe.h"
#include "engine/run/worker_pool.h"
#include "support/resource_limits.h"

namespace wg::engine {
namespace {

constexpr uint64_t kLongestClaim = 128;  // neighbouring blocks touch neighbouring memory
constexpr uint32_t kIdleRounds = 64;     // of waiting, before a worker counts as idle

/// A program linked with -ffast-math flushes subnormals in all its threads, ours included.
class DefaultRounding {
 public:
  DefaultRounding() { _mm_setcsr(_MM_MASK_MASK); }
  DefaultRounding(const DefaultRounding&) = delete;
  DefaultRounding& operator=(const DefaultRounding&) = delete;
  ~DefaultRounding() { _mm_setcsr(callers_); }

 private:
  uint32_t callers_ = _mm_getcsr();
};

}  // namespace

Worker::Worker(Grid& grid, Observer* observer)
    : grid(grid),
      tracer(grid.spec.tracer),
      idle_cycles(grid.engine.cycles),
      observer_(observer),
      random_state_(grid.engine.seed),
      spare_frames_(grid.program.functions.size()) {
  context.worker = this;
}

void Worker::run_slice(uint64_t budget) {
  const DefaultRounding rounding;
  recent_allocations = {};  // they may have been freed since the last slice
  try {
    run_clusters(budget);
  } catch (const std::bad_alloc&) {
    grid.give_up(fmt::format("warpgrind ran out of memory in `{}`{}", grid.spec.kernel->info().plain_name,
                             limits_behind(ENOMEM)),
                 0);
  } catch (const std::exception& error) {
    grid.give_up(error.what(), 0);
  }
}

void Worker::run_clusters(uint64_t budget) {
  const uint64_t end = operations + budget;
  uint64_t burst = 1, output_checked = operations;
  uint32_t idle_rounds = 0;
  // What this worker waits for is most often a block that another is about to finish.
  const uint32_t patience = grid.workers.size() > 1 ? kIdleRounds / 2 : 0;
  const auto set_idle = [&](uint32_t rounds) {
    const bool was_idle = idle_rounds >= kIdleRounds;
    idle_rounds = rounds;
    if (was_idle && rounds < kIdleRounds) ++grid.busy_workers;
    if (!was_idle && rounds >= kIdleRounds && --grid.busy_workers == 0) grid.slice_over = true;
  };
  while (!resident.empty() || admit(1)) {
    bool all_wait = true;
    for (size_t i = 0; i < resident.size() && !grid.failed();) {
      const Visit result = visit(*resident[i]);
      if (operations - output_checked >= kVisitOperations) {
        output_checked = operations;
        const std::lock_guard lock(grid.output_mutex);
        limit_output(grid.output, 0, grid.engine.sink);
      }
      all_wait &= result == Visit::kWaiting;
      if (result == Visit::kDone) {
        retire(i);
      } else {
        ++i;
      }
    }
    if (!all_wait) {
      burst = 1;
      set_idle(0);
    } else if (idle_rounds >= patience && admit(burst)) {
      burst *= 2;
      set_idle(patience);
    } else {
      set_idle(idle_rounds + 1);
      if (grid.workers.size() > 1) sched_yield();
    }
    if (operations >= end) grid.slice_over = true;
    if (grid.slice_over.load(std::memory_order_relaxed)) return;
  }
  set_idle(kIdleRounds);
}

bool Worker::claim() {
  if (claimed_next_ < claimed_end_) return true;
  const uint64_t end = grid.asserted ? std::min(grid.capacity, grid.cluster_count) : grid.cluster_count;
  const uint64_t next = grid.next_turn.load(std::memory_order_relaxed);
  if (next >= end) return false;
  // Blocks that may wait for each other are handed out one by one, so that none waits for one that has not started.
  const uint64_t share = (end - next) / (4 * grid.engine.pool->size());
  const uint64_t count = grid.program.polls ? 1 : std::clamp<uint64_t>(share, 1, kLongestClaim);
  claimed_next_ = grid.next_turn.fetch_add(count);
  claimed_end_ = std::min(claimed_next_ + count, end);
  return claimed_next_ < claimed_end_;
}

bool Worker::admit(uint64_t count) {
  const size_t before = resident.size();
  const uint64_t firsts = grid.engine.pool->size();
  for (; count > 0; --count) {
    // A worker can always start its first cluster, and those that it has claimed, which others may be waiting for.
    const bool extra = !resident.empty();
    const bool room =
        !extra || grid.extra_resident.fetch_add(1) + firsts < grid.capacity || claimed_next_ < claimed_end_;
    if (!room || !claim()) {
      if (extra) --grid.extra_resident;
      break;
    }
    if (spare_.empty()) spare_.push_back(make_cluster());
    Cluster& cluster = *resident.emplace_back(std::move(spare_.back()));
    spare_.pop_back();
    cluster.index = grid.cluster_for(claimed_next_++);
    cluster.position = grid.clusters.position(cluster.index);
    cluster.live_warps = static_cast<uint32_t>(cluster.blocks.size()) * grid.warps_per_block;
    cluster.arrived_warps = cluster.phase = 0;
    for (Block& block : cluster.blocks) start_block(block);
  }
  return resident.size() > before;
}

std::unique_ptr<Cluster> Worker::make_cluster() const {
  auto cluster = std::make_unique<Cluster>();
  const Function& kernel = grid.program.functions.front();
  cluster->blocks.resize(grid.spec.cluster.volume());
  for (Block& block : cluster->blocks) {
    block.cluster = cluster.get();
    block.rank = static_cast<uint32_t>(&block - cluster->blocks.data());
    block.shared.resize((grid.shared_bytes + kSharedSlack + sizeof(CacheLine) - 1) / sizeof(CacheLine));
    block.warps.resize(grid.warps_per_block);
    for (Warp& warp : block.warps) {
      warp.block = &block;
      warp.index = static_cast<uint32_t>(&warp - block.warps.data());
      const uint64_t threads = grid.spec.block.volume() - uint64_t{warp.index} * kWarpSize;
      warp.launched = threads >= kWarpSize ? kAllLanes : lane_bit(static_cast<unsigned>(threads)) - 1;
      warp.root = std::make_unique<Frame>();
      prepare_frame(*warp.root, kernel);
      warp.root->sites = grid.kernel_sites;
      warp.reserve_stack(kernel.local_bytes);
    }
  }
  return cluster;
}

void Worker::start_block(Block& block) {
  const Dim3 shape = grid.spec.cluster;
  const Dim3 corner = block.cluster->position;
  const Dim3 inside = block.rank == 0 ? Dim3{0, 0, 0} : shape.position(block.rank);
  block.position = {corner.x * shape.x + inside.x, corner.y * shape.y + inside.y, corner.z * shape.z + inside.z};
  block.index = grid.spec.grid.index(block.position);
  block.live_warps = block.ready_warps = kAllLanes >> (kWarpSize - grid.warps_per_block);
  for (const unsigned id : lanes_of(std::exchange(block.open_barriers, 0))) block.barriers[id] = {};
  const uint32_t used_from = grid.shared.front().offset;
  std::memset(block.shared_base() + used_from, 0, grid.shared_bytes - used_from);
  for (Warp& warp : block.warps) {
    Frame& root = *warp.root;
    root.lanes = warp.live = warp.launched;
    root.local_top = root.function->local_bytes;
    clear_unset_registers(root, warp.live);
    if (tracer != nullptr) tracer->on_frame(root, warp.live);
    warp.traced = warp.unsettled = warp.cluster_arrived = false;
    warp.long_turns = warp.cluster_phase = warp.strand_count = 0;
    warp.last_polled = 0;
    if (grid.program.asynchronous) warp.matrix = {};
    warp.park({&root, root.function->code.data(), warp.live});
  }
  block.watched = observer_ != nullptr && observer_->on_block_start(block);
}

void Worker::retire(size_t index) {
  if (observer_ != nullptr) observer_->on_cluster_end(*resident[index]);
  spare_.push_back(std::move(resident[index]));
  resident.erase(resident.begin() + static_cast<ptrdiff_t>(index));
  if (!resident.empty()) --grid.extra_resident;
  ++finished_clusters;
}

Worker::Visit Worker::visit(Cluster& cluster) {
  for (Block& block : cluster.blocks) block.spun_warps = 0;
  bool any_spun = false;
  polled_global = false;
  const uint64_t end = operations + kVisitOperations;
  for (bool ran = true; ran;) {
    ran = false;
    for (Block& block : cluster.blocks) {
      const uint32_t warps = block.ready_warps & ~block.spun_warps;
      if (warps == 0) continue;
      block.spun_warps |= run_block(block, warps);
      any_spun |= block.spun_warps != 0;
      ran = true;
    }
    if (cluster.live_warps == 0) return Visit::kDone;
    if (operations >= end || grid.failed()) return Visit::kBusy;
  }
  // Warps that spin on shared memory wait for their own cluster, and starting another would not help.
  return !any_spun || polled_global ? Visit::kWaiting : Visit::kBusy;
}

uint32_t Worker::run_block(Block& block, uint32_t warps) {
  static Observer* const nobody = new Observer;  // accesses reach a probe or tracer only where someone observes them
  context.block = &block;
  context.observer = block.watched ? observer_ : probe != nullptr || tracer != nullptr ? nobody : nullptr;
  const bool shuffled = grid.engine.seed != 1 && probe == nullptr;
  uint32_t spun = 0;
  while (warps != 0 && !grid.failed()) {
    const unsigned start = shuffled ? static_cast<unsigned>(random() % grid.warps_per_block) : 0;
    const unsigned index = (first_lane(std::rotr(warps, static_cast<int>(start))) + start) % kWarpSize;
    warps &= ~lane_bit(index);
    context.fuel = probe != nullptr ? 1 : shuffled ? kFuel >> (random() % 11) : kFuel;
    if (run_warp(block.warps[index])) spun |= lane_bit(index);
  }
  return spun;
}

void Worker::step(Cluster& cluster, StallProbe& watching) {
  const DefaultRounding rounding;
  probe = &watching;
  for (Block& block : cluster.blocks) run_block(block, block.ready_warps);
  probe = nullptr;
}

void Worker::fail(Outcome outcome) {
  grid.fail(outcome);
  context.limit = nullptr;
  context.fuel = 0;
}

void Worker::fault(const Fault& fault, Outcome outcome) {
  const bool reported = grid.observer && grid.observer->on_fault(fault);
  if (!reported && outcome != Outcome::kSuccess) fail(outcome);
}

void Worker::misuse(const Misuse& misuse) const {
  if (grid.observer && !grid.asserted) grid.observer->on_misuse(misuse);
}

}  // namespace wg::engine
