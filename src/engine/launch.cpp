#include "engine/launch.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/run/budgets.h"
#include "engine/run/grid.h"
#include "engine/run/output_limit.h"
#include "engine/run/stall_probe.h"
#include "engine/run/worker.h"
#include "engine/run/worker_pool.h"
#include "engine/tracer.h"
#include "support/resource_limits.h"

namespace wg::engine {
namespace {

constexpr uint64_t kFewestProbeRounds = 32, kMostProbeRounds = 4096;
constexpr uint64_t kSlicesBetweenProbes = 64;

uint64_t finished_clusters(const Grid& grid) {
  uint64_t finished = 0;
  for (const auto& worker : grid.workers) finished += worker->finished_clusters;
  return finished;
}

bool is_over(const Grid& grid) {
  if (grid.failed()) return true;
  if (!grid.asserted) return finished_clusters(grid) == grid.cluster_count;
  const auto idle = [](const auto& worker) { return worker->resident.empty(); };
  return std::ranges::all_of(grid.workers, idle) && grid.next_turn >= std::min(grid.capacity, grid.cluster_count);
}

void run_slice(Grid& grid, size_t workers, uint64_t budget) {
  while (grid.workers.size() < workers) {
    grid.workers.push_back(std::make_unique<Worker>(grid, grid.observer ? grid.observer->add_worker() : nullptr));
  }
  grid.slice_over = false;
  grid.busy_workers = static_cast<int>(workers);
  grid.engine.pool->run(workers, [&](size_t index) { grid.workers[index]->run_slice(budget); });
}

void end(Grid& grid) {
  if (grid.asserted) grid.outcome = grid.outcome == Outcome::kUnsupported ? Outcome::kUnsupported : Outcome::kAssertion;
  if (grid.spec.tracer != nullptr) grid.spec.tracer->on_end(grid.outcome);
  grid.ended = true;
  report::Stats stats{.launches = 1};
  for (const auto& worker : grid.workers) {
    stats.thread_instructions += worker->thread_operations;
    grid.engine.cycles = std::max(grid.engine.cycles, worker->cycles());
  }
  if (grid.observer) grid.observer->on_end(grid.outcome);
  grid.engine.sink.add_stats(stats);
}

bool admit_more(Grid& grid, uint64_t count) {
  bool admitted = false;
  for (const auto& worker : grid.workers) admitted |= worker->admit(count);
  return admitted;
}

/// After a slice in which no cluster finished. Probing is slow, so a busy launch is probed ever more rarely.
bool has_stalled(Grid& grid) {
  const uint64_t fruitless = ++grid.fruitless_slices;
  if (!std::has_single_bit(fruitless) && fruitless % kSlicesBetweenProbes != 0) return false;
  if (!grid.stall) grid.stall = std::make_unique<StallProbe>();
  const uint64_t rounds = std::min(kFewestProbeRounds * fruitless, kMostProbeRounds);
  if (!grid.stall->all_stuck(grid, static_cast<uint32_t>(rounds))) {
    // Blocks may also wait for later ones in a loop that keeps changing memory.
    if (grid.program.polls && fruitless > 1) admit_more(grid, fruitless);
    return false;
  }
  grid.fruitless_slices = fruitless - 1;
  return !admit_more(grid, grid.extra_resident + 1);
}

void show_progress(Grid& grid) {
  const auto now = std::chrono::steady_clock::now();
  if (now - grid.last_progress < std::chrono::seconds(1)) return;
  grid.last_progress = now;
  grid.engine.sink.progress(grid.spec.kernel->info().plain_name, finished_clusters(grid) * grid.spec.cluster.volume(),
                            grid.spec.grid.volume());
}

Launch::State advance(Grid& grid) {
  // kStalled promises that nothing was done, or two launches that take turns would look deadlocked.
  if (grid.stalled && has_stalled(grid)) return Launch::State::kStalled;
  if (std::exchange(grid.stalled, false)) grid.fruitless_slices = 0;
  if (grid.slices++ == 0) run_slice(grid, 1, kSerialBudget);
  if (is_over(grid)) return Launch::State::kDone;
  const uint64_t useful = std::min<uint64_t>(grid.engine.pool->size(), std::min(grid.cluster_count, grid.capacity));
  run_slice(grid, grid.engine.pool->prepare(useful), kSliceBudget);
  if (is_over(grid)) return Launch::State::kDone;
  const uint64_t finished = finished_clusters(grid);
  if (std::exchange(grid.finished_before, finished) != finished) {
    grid.fruitless_slices = 0;
  } else if (has_stalled(grid)) {
    if (grid.asserted) return Launch::State::kDone;
    grid.stalled = true;
  }
  show_progress(grid);
  return grid.failed() ? Launch::State::kDone : Launch::State::kRunning;
}

}  // namespace

Engine::Engine(memory::AddressSpace& memory, report::Sink& sink, int jobs, uint64_t seed)
    : memory(memory), sink(sink), seed(seed), pool(std::make_unique<WorkerPool>(jobs)) {}

Engine::~Engine() = default;

Launch::Launch(Engine& engine, LaunchSpec spec, std::unique_ptr<LaunchObserver> observer)
    : grid_(std::make_unique<Grid>(engine, std::move(spec), std::move(observer))) {
  if (grid_->spec.tracer != nullptr) grid_->spec.tracer->on_start(*grid_);
}

Launch::~Launch() = default;

Launch::State Launch::run() {
  Grid& grid = *grid_;
  if (grid.ended) return State::kDone;
  const memory::AddressSpace::Hold hold(grid.engine.memory);
  State state = State::kDone;
  try {
    state = advance(grid);
  } catch (const std::bad_alloc&) {
    grid.give_up("warpgrind could not go on with a launch: " + out_of_memory_text(), 0);
  } catch (const std::exception& error) {
    grid.give_up(std::string("warpgrind could not go on with a launch: ") + error.what(), 0);
  }
  limit_output(grid.output, 0, grid.engine.sink);
  if (state == State::kDone) {
    end(grid);
  } else if (grid.observer) {
    grid.observer->on_pause();
  }
  return state;
}

bool Launch::polls_host_memory() const { return grid_->stall && grid_->stall->polls_host_memory(); }

bool Launch::polls_global_memory() const { return grid_->stall && grid_->stall->polls_global_memory(); }

void Launch::declare_deadlock() {
  if (grid_->ended) return;
  const memory::AddressSpace::Hold hold(grid_->engine.memory);
  if (grid_->observer && grid_->stall) grid_->observer->on_deadlock(grid_->stall->describe(*grid_));
  grid_->fail(Outcome::kDeadlock);
  end(*grid_);
}

Outcome Launch::outcome() const { return grid_->outcome; }

std::string Launch::take_output() { return std::exchange(grid_->output, {}); }

std::string Launch::take_error_output() { return std::exchange(grid_->error_output, {}); }

const LaunchSpec& Launch::spec() const { return grid_->spec; }

}  // namespace wg::engine
