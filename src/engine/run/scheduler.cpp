// Which clusters a worker holds, and whose turn it is among them.
#include "engine/run/scheduler.h"

#include <fmt/core.h>
#include <sched.h>
#include <xmmintrin.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "engine/run/budgets.h"
#include "engine/run/output_limit.h"
#include "engine/simt/addresses.h"
#include "support/resource_limits.h"

namespace wg::engine {
namespace {

constexpr unsigned kProbePlace = 0;  // in the list of observers
constexpr uint64_t kInterleavedClusters = 4;
constexpr uint32_t kIdleRounds = 64;  // of waiting, before a worker counts as idle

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

ObserverList::Range watchers_of(const Worker& worker, const Block& block, Event event) {
  return worker.observers.among(block.watchers & worker.observers.listeners(event));
}

}  // namespace

Scheduler::Scheduler(Grid& grid, ClusterQueue& queue, uint64_t first_cycle)
    : worker(grid, first_cycle), grid_(grid), queue_(queue), random_state_(queue.seed) {
  worker.cancel_cluster = [this](Cluster& asking) { return cancel_cluster(asking); };
  unsigned place = kProbePlace;
  for (const auto& of_launch : grid.observers) {
    if (Observer* observer = of_launch->add_worker()) {
      worker.observers.put(++place, *observer);
      observers_ |= observer->self();
    }
  }
}

void Scheduler::run_slice(uint64_t budget) {
  const DefaultRounding rounding;
  worker.recent_allocations = {};  // they may have been freed since the last slice
  try {
    run_clusters(budget);
  } catch (const std::bad_alloc&) {
    grid_.give_up(fmt::format("warpgrind ran out of memory in `{}`{}", grid_.spec.kernel->info().plain_name,
                              limits_behind(ENOMEM)),
                  0);
  } catch (const std::exception& error) {
    grid_.give_up(error.what(), 0);
  }
}

void Scheduler::run_clusters(uint64_t budget) {
  const uint64_t end = worker.operations + budget;
  uint64_t burst = 1, output_checked = worker.operations;
  uint32_t idle_rounds = 0;
  // What this worker waits for is most often a block that another is about to finish.
  const uint32_t patience = grid_.workers.size() > 1 ? kIdleRounds / 2 : 0;
  const auto set_idle = [&](uint32_t rounds) {
    const bool was_idle = idle_rounds >= kIdleRounds;
    idle_rounds = rounds;
    if (was_idle && rounds < kIdleRounds) ++queue_.busy_workers;
    if (!was_idle && rounds >= kIdleRounds && --queue_.busy_workers == 0) queue_.slice_over = true;
  };
  // Blocks that pass flags then take turns at their atomics.
  const uint64_t together = queue_.seed != 1 && grid_.program.polls() ? kInterleavedClusters : 1;
  while (!worker.resident.empty() || admit(together)) {
    bool all_wait = true;
    for (size_t i = 0; i < worker.resident.size() && !grid_.failed();) {
      const Visit result = visit(*worker.resident[i]);
      if (worker.operations - output_checked >= kVisitOperations) {
        output_checked = worker.operations;
        const std::lock_guard lock(grid_.output_mutex);
        limit_output(grid_.output, 0, grid_.sink);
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
      if (grid_.workers.size() > 1) sched_yield();
    }
    if (worker.operations >= end || grid_.gave_way.load(std::memory_order_relaxed)) queue_.slice_over = true;
    if (queue_.slice_over.load(std::memory_order_relaxed) || grid_.failed()) return;
  }
  set_idle(kIdleRounds);
}

bool Scheduler::admit(uint64_t count) {
  const size_t before = worker.resident.size();
  const uint64_t firsts = queue_.most_workers;
  for (; count > 0; --count) {
    // A worker can always start its first cluster, and those that it has claimed, which others may be waiting for.
    const bool extra = !worker.resident.empty();
    const bool room = !extra || queue_.extra_resident.fetch_add(1) + firsts < queue_.capacity || !claim_.empty();
    if (room && claim_.empty()) claim_ = queue_.claim();
    if (!room || claim_.empty()) {
      if (extra) --queue_.extra_resident;
      break;
    }
    if (spare_.empty()) spare_.push_back(make_cluster());
    Cluster& cluster = *worker.resident.emplace_back(std::move(spare_.back()));
    spare_.pop_back();
    cluster.index = queue_.cluster_for(claim_.next++);
    cluster.position = grid_.clusters.position(cluster.index);
    cluster.live_warps = static_cast<uint32_t>(cluster.blocks.size()) * grid_.warps_per_block;
    cluster.arrived_warps = cluster.phase = 0;
    cluster.latest_work = cluster.index;
    cluster.cancels_left = queue_.cancels_for(cluster.index);
    for (Block& block : cluster.blocks) start_block(block);
  }
  return worker.resident.size() > before;
}

void Scheduler::compute_invariants(Warp& warp) {
  Context context{.active = kAllLanes, .lanes = kAllLanes, .warp = &warp, .block = warp.block, .worker = &worker};
  enter(context, *warp.root);
  const Function& kernel = *warp.root->function;
  for (const Instr& instr : std::span(kernel.code).first(kernel.invariants)) instr.run(context, &instr);
}

std::unique_ptr<Cluster> Scheduler::make_cluster() {
  auto cluster = std::make_unique<Cluster>();
  const Function& kernel = grid_.program.functions.front();
  cluster->blocks.resize(grid_.spec.cluster.volume());
  for (Block& block : cluster->blocks) {
    block.cluster = cluster.get();
    block.rank = static_cast<uint32_t>(&block - cluster->blocks.data());
    block.address_rank = grid_.program.names_blocks ? block.rank : 0;
    block.shared.resize((grid_.shared_bytes + kSharedSlack + sizeof(CacheLine) - 1) / sizeof(CacheLine));
    if (grid_.program.effects.has(effect::kTensorMemory)) block.tensor_memory = std::make_shared<TensorMemory>();
    block.warps.resize(grid_.warps_per_block);
    for (Warp& warp : block.warps) {
      warp.block = &block;
      warp.index = static_cast<uint32_t>(&warp - block.warps.data());
      const uint64_t threads = grid_.spec.block.volume() - uint64_t{warp.index} * kWarpSize;
      warp.launched = threads >= kWarpSize ? kAllLanes : lane_bit(static_cast<unsigned>(threads)) - 1;
      warp.root = std::make_unique<Frame>();
      prepare_frame(*warp.root, kernel);
      warp.root->sites = grid_.kernel_sites;
      warp.reserve_stack(kernel.local_bytes);
      compute_invariants(warp);
    }
  }
  return cluster;
}

void Scheduler::start_block(Block& block) {
  const Dim3 shape = grid_.spec.cluster;
  const Dim3 corner = block.cluster->position;
  const Dim3 inside = block.rank == 0 ? Dim3{0, 0, 0} : shape.position(block.rank);
  block.position = {corner.x * shape.x + inside.x, corner.y * shape.y + inside.y, corner.z * shape.z + inside.z};
  block.index = grid_.spec.grid.index(block.position);
  block.live_warps = block.ready_warps = kAllLanes >> (kWarpSize - grid_.warps_per_block);
  for (const unsigned id : lanes_of(std::exchange(block.open_barriers, 0))) block.barriers[id] = {};
  const uint32_t used_from = grid_.shared.front().offset;
  std::memset(block.shared_base() + used_from, memory::kUnwrittenByte, grid_.shared_bytes - used_from);
  if (used_from == 0) std::memset(block.shared_base(), 0, shared_address::kReservedBytes);
  block.mispairing.reset();
  block.failed_cancel.reset();
  block.split_warp = false;
  block.mbarriers.clear();
  if (block.tensor_memory) block.tensor_memory->books = {};
  for (Warp& warp : block.warps) {
    Frame& root = *warp.root;
    root.lanes = warp.live = warp.launched;
    root.local_top = root.function->local_bytes;
    clear_unset_registers(root, warp.live);
    warp.traced_by = 0;
    warp.unsettled = warp.cluster_arrived = warp.spins_on_global = false;
    warp.long_turns = warp.cluster_phase = warp.strand_count = warp.matrix_commits = warp.tensor_request = 0;
    warp.last_polled = warp.polled_before_yield = 0;
    warp.extra_registers = 0;
    warp.park({&root, root.function->code.data() + root.function->invariants, warp.live});
  }
  worker.thread_operations += grid_.program.functions.front().invariants * grid_.spec.block.volume();
  block.watchers = block.heedless = 0;
  for (Observer& observer : worker.observers.among(observers_)) {
    if (observer.on_block_start(block)) block.watchers |= observer.self();
  }
  for (Observer& observer : watchers_of(worker, block, Event::kFrame)) {
    for (Warp& warp : block.warps) observer.on_frame(warp, *warp.root, warp.live);
  }
}

std::optional<Dim3> Scheduler::cancel_cluster(Cluster& asking) {
  const uint64_t left = std::exchange(asking.cancels_left, 0);
  if (left != 0 && claim_.empty()) claim_ = queue_.claim();
  if (left == 0 || claim_.empty()) return std::nullopt;
  const uint64_t index = queue_.cluster_for(claim_.next);
  // A cluster's work ascends under every seed, as on a GPU. In a scan, each tile waits for the earlier ones.
  if (index < asking.latest_work || (grid_.must_start && grid_.must_start(index))) return std::nullopt;
  asking.latest_work = index;
  asking.cancels_left = left - 1;
  ++claim_.next;
  ++worker.finished_clusters;
  return grid_.clusters.position(index);
}

void Scheduler::retire(size_t index) {
  for (Block& block : worker.resident[index]->blocks) {
    for (Observer& observer : watchers_of(worker, block, Event::kBlockEnd)) observer.on_block_end(block);
  }
  spare_.push_back(std::move(worker.resident[index]));
  worker.resident.erase(worker.resident.begin() + static_cast<ptrdiff_t>(index));
  if (!worker.resident.empty()) --queue_.extra_resident;
  ++worker.finished_clusters;
}

Scheduler::Visit Scheduler::visit(Cluster& cluster) {
  for (Block& block : cluster.blocks) block.spun_warps = 0;
  bool any_spun = false;
  worker.polled_global = false;
  const uint64_t end = worker.operations + kVisitOperations;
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
    if (worker.operations >= end || grid_.failed()) return Visit::kBusy;
  }
  // Warps that spin on shared memory wait for their own cluster, and starting another would not help.
  return !any_spun || worker.polled_global ? Visit::kWaiting : Visit::kBusy;
}

uint32_t Scheduler::run_block(Block& block, uint32_t warps) {
  Context& context = worker.context;
  context.block = &block;
  context.watchers = block.watchers | probe_;
  stepping_ = (context.watchers &
               (worker.observers.listeners(Event::kStep) | worker.observers.listeners(Event::kStepEnd))) != 0;
  const bool shuffled = queue_.seed != 1 && probe_ == 0;
  uint32_t spun = 0;
  while (warps != 0 && !grid_.failed()) {
    const unsigned start = shuffled ? static_cast<unsigned>(random() % grid_.warps_per_block) : 0;
    const unsigned index = (first_lane(std::rotr(warps, static_cast<int>(start))) + start) % kWarpSize;
    warps &= ~lane_bit(index);
    context.fuel = probe_ != 0 ? 1 : shuffled ? kFuel >> (random() % 11) : kFuel;
    worker.yields_after_poll = shuffled && worker.resident.size() > 1 && random() % 2 == 0;
    if (run_warp(block.warps[index])) spun |= lane_bit(index);
  }
  return spun;
}

void Scheduler::step(Cluster& cluster, Observer& probe) {
  const DefaultRounding rounding;
  worker.observers.put(kProbePlace, probe);
  probe_ = probe.self();
  for (Block& block : cluster.blocks) run_block(block, block.ready_warps);
  probe_ = 0;
}

}  // namespace wg::engine
