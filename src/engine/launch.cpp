#include "engine/launch.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <optional>
#include <utility>

#include "engine/run/budgets.h"
#include "engine/run/output_limit.h"
#include "engine/run/scheduler.h"
#include "engine/run/stall_probe.h"
#include "engine/run/worker_pool.h"
#include "support/resource_limits.h"

namespace wg::engine {

/// Runs a launch slice by slice, on one scheduler for each worker thread.
class LaunchRunner {
 public:
  LaunchRunner(Engine& engine, LaunchSpec spec, LaunchObservers observers)
      : engine(engine),
        grid(engine.memory, engine.sink, std::move(spec), std::move(observers)),
        queue(grid, engine.seed, engine.pool->size()) {}

  Launch::State advance(bool beside_others) {
    grid.takes_turns = false;
    // kStalled promises that nothing was done, or two launches that take turns would look deadlocked.
    if (stalled_ && has_stalled()) return Launch::State::kStalled;
    if (std::exchange(stalled_, false)) fruitless_slices_ = 0;
    grid.takes_turns = beside_others && turns_given_ < kMostTurnsGiven;
    if (schedulers_.empty()) run_slice(1, kSerialBudget);
    if (is_over()) return Launch::State::kDone;
    if (has_given_way()) return Launch::State::kGaveWay;
    const uint64_t useful = std::min<uint64_t>(engine.pool->size(), std::min(queue.count, queue.capacity));
    run_slice(engine.pool->prepare(useful), kSliceBudget);
    if (is_over()) return Launch::State::kDone;
    if (has_given_way()) return Launch::State::kGaveWay;
    grid.takes_turns = false;
    const uint64_t finished = finished_clusters();
    if (std::exchange(finished_before_, finished) != finished) {
      fruitless_slices_ = 0;
    } else if (has_stalled()) {
      if (grid.asserted) return Launch::State::kDone;
      stalled_ = true;
    }
    show_progress();
    return grid.failed() ? Launch::State::kDone : Launch::State::kRunning;
  }

  void end() {
    if (grid.asserted && grid.outcome != Outcome::kUnsupported) grid.outcome = Outcome::kAssertion;
    for (const auto& observer : grid.observers) observer->on_end(grid.outcome);
    ended = true;
    report::Stats stats{.launches = 1};
    for (const Worker* worker : grid.workers) {
      stats.thread_instructions += worker->thread_operations;
      engine.cycles = std::max(engine.cycles, worker->cycles());
    }
    engine.sink.add_stats(stats);
  }

  Engine& engine;
  Grid grid;
  ClusterQueue queue;
  std::optional<StallProbe> probe;
  bool ended = false;

 private:
  static constexpr uint64_t kFewestProbeRounds = 32, kMostProbeRounds = 4096;
  static constexpr uint64_t kSlicesBetweenProbes = 64, kMostTurnsGiven = 32;

  uint64_t finished_clusters() const {
    uint64_t finished = 0;
    for (const Worker* worker : grid.workers) finished += worker->finished_clusters;
    return finished;
  }

  bool has_given_way() {
    const bool has = grid.gave_way.exchange(false);
    turns_given_ += has ? 1 : 0;
    return has;
  }

  bool is_over() const {
    if (grid.failed()) return true;
    if (!grid.asserted) return finished_clusters() == queue.count;
    const auto idle = [](const Worker* worker) { return worker->resident.empty(); };
    return std::ranges::all_of(grid.workers, idle) && queue.next_turn >= std::min(queue.capacity, queue.count);
  }

  void run_slice(size_t workers, uint64_t budget) {
    while (schedulers_.size() < workers) {
      schedulers_.push_back(std::make_unique<Scheduler>(grid, queue, engine.cycles));
      grid.workers.push_back(&schedulers_.back()->worker);
    }
    queue.slice_over = false;
    queue.busy_workers = static_cast<int>(workers);
    engine.pool->run(workers, [&](size_t index) { schedulers_[index]->run_slice(budget); });
  }

  bool admit_more(uint64_t count) {
    bool admitted = false;
    for (const auto& scheduler : schedulers_) admitted |= scheduler->admit(count);
    return admitted;
  }

  /// After a slice in which no cluster finished. Probing is slow, so a busy launch is probed ever more rarely.
  bool has_stalled() {
    const uint64_t fruitless = ++fruitless_slices_;
    if (!std::has_single_bit(fruitless) && fruitless % kSlicesBetweenProbes != 0) return false;
    if (!probe) probe.emplace();
    const uint64_t rounds = std::min(kFewestProbeRounds * fruitless, kMostProbeRounds);
    if (!probe->all_stuck(schedulers_, static_cast<uint32_t>(rounds))) {
      // Blocks may also wait for later ones in a loop that keeps changing memory.
      if (grid.program.polls() && fruitless > 1) admit_more(fruitless);
      return false;
    }
    fruitless_slices_ = fruitless - 1;
    return !admit_more(queue.extra_resident + 1);
  }

  void show_progress() {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_progress_ < std::chrono::seconds(1)) return;
    last_progress_ = now;
    engine.sink.progress(grid.spec.kernel->info().plain_name, finished_clusters() * grid.spec.cluster.volume(),
                         grid.spec.grid.volume());
  }

  StallProbe::Schedulers schedulers_;
  uint64_t finished_before_ = 0, fruitless_slices_ = 0, turns_given_ = 0;
  bool stalled_ = false;
  std::chrono::steady_clock::time_point last_progress_ = std::chrono::steady_clock::now();
};

Engine::Engine(memory::AddressSpace& memory, report::Sink& sink, int jobs, uint64_t seed)
    : memory(memory), sink(sink), seed(seed), pool(std::make_unique<WorkerPool>(jobs)) {}

Engine::~Engine() = default;

Launch::Launch(Engine& engine, LaunchSpec spec, LaunchObservers observers)
    : runner_(std::make_unique<LaunchRunner>(engine, std::move(spec), std::move(observers))) {
  for (const auto& observer : runner_->grid.observers) observer->on_start(runner_->grid);
}

Launch::~Launch() = default;

Launch::State Launch::run(bool beside_others) {
  if (runner_->ended) return State::kDone;
  Grid& grid = runner_->grid;
  const memory::AddressSpace::Hold hold(grid.memory);
  State state = State::kDone;
  try {
    state = runner_->advance(beside_others);
  } catch (const std::bad_alloc&) {
    grid.give_up("warpgrind could not go on with a launch: " + out_of_memory_text(), 0);
  } catch (const std::exception& error) {
    grid.give_up(std::string("warpgrind could not go on with a launch: ") + error.what(), 0);
  }
  limit_output(grid.output, 0, grid.sink);
  if (state == State::kDone) {
    runner_->end();
  } else {
    for (const auto& observer : grid.observers) observer->on_pause();
  }
  return state;
}

bool Launch::polls_host_memory() const { return runner_->probe && runner_->probe->polls_host_memory(); }

bool Launch::polls_global_memory() const { return runner_->probe && runner_->probe->polls_global_memory(); }

std::vector<const memory::Allocation*> Launch::polled_shared_memory() const {
  return runner_->probe ? runner_->probe->polled_shared_memory() : std::vector<const memory::Allocation*>();
}

void Launch::declare_deadlock() {
  if (runner_->ended) return;
  Grid& grid = runner_->grid;
  const memory::AddressSpace::Hold hold(grid.memory);
  if (runner_->probe) {
    const Deadlock deadlock = runner_->probe->describe(runner_->queue);
    for (const auto& observer : grid.observers) observer->on_deadlock(deadlock);
  }
  grid.fail(Outcome::kDeadlock);
  runner_->end();
}

void Launch::abandon() {
  if (runner_->ended) return;
  const memory::AddressSpace::Hold hold(runner_->grid.memory);
  runner_->grid.fail(Outcome::kUnsupported);
  runner_->end();
}

uint64_t Launch::work() const {
  uint64_t operations = 0;
  for (const Worker* worker : runner_->grid.workers) operations += worker->operations;
  return operations * kWarpSize;
}

Outcome Launch::outcome() const { return runner_->grid.outcome; }

std::string Launch::take_output() { return std::exchange(runner_->grid.output, {}); }

std::string Launch::take_error_output() { return std::exchange(runner_->grid.error_output, {}); }

const LaunchSpec& Launch::spec() const { return runner_->grid.spec; }

}  // namespace wg::engine
