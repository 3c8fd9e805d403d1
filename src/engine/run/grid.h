// What the workers of one launch share.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/launch.h"
#include "engine/observer.h"
#include "engine/program.h"

namespace wg::engine {

class StallProbe;

struct Grid {
  Grid(Engine& engine, LaunchSpec spec, std::unique_ptr<LaunchObserver> observer);
  ~Grid();

  /// The first failure wins. The workers stop soon after.
  void fail(Outcome failure);
  bool failed() const { return outcome.load(std::memory_order_relaxed) != Outcome::kSuccess; }
  /// Ends the launch because warpgrind cannot go on with it.
  void give_up(std::string message, Site site);
  /// The cluster that starts in turn `turn`. Seed 1 keeps them in ascending order. A sample is spread evenly from
  /// the first to the last; but where blocks may wait for earlier ones, it is the first few.
  uint64_t cluster_for(uint64_t turn) const;

  Engine& engine;
  const LaunchSpec spec;
  const Program& program;
  const std::unique_ptr<LaunchObserver> observer;

  const Dim3 clusters;  // the grid, counted in clusters
  const uint64_t cluster_count;
  const uint64_t capacity;  // clusters that the real GPU holds at once
  const uint32_t warps_per_block;
  const Site kernel_sites;
  std::vector<SharedVariable> shared;  // the program's, with the launch's dynamic size
  uint32_t shared_bytes = 0;
  using ThreadIds = std::array<std::array<uint32_t, kWarpSize>, 3>;
  std::vector<ThreadIds> thread_ids;        // for each warp of a block
  memory::Allocation* workspace = nullptr;  // where a cooperative launch keeps its grid barrier

  std::vector<std::unique_ptr<Worker>> workers;
  alignas(64) std::atomic<uint64_t> next_turn = 0;
  std::atomic<uint64_t> extra_resident = 0;  // clusters beyond each worker's first
  alignas(64) std::atomic<bool> slice_over = false;
  std::atomic<int> busy_workers = 0;
  std::atomic<Outcome> outcome = Outcome::kSuccess;
  /// After a failed assertion the blocks that a GPU would have been running go on, and print their own.
  std::atomic<bool> asserted = false;

  std::mutex output_mutex;
  std::string output, error_output;

  // Between slices.
  bool ended = false;
  uint64_t slices = 0, finished_before = 0, fruitless_slices = 0;
  std::unique_ptr<StallProbe> stall;
  bool stalled = false;
  std::chrono::steady_clock::time_point last_progress = std::chrono::steady_clock::now();
};

}  // namespace wg::engine
