// What the threads of one launch share.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "engine/ir/program.h"
#include "engine/simt/launch_spec.h"
#include "engine/simt/observer.h"
#include "memory/address_space.h"
#include "report/sink.h"

namespace wg::engine {

struct Grid {
  Grid(memory::AddressSpace& memory, report::Sink& sink, LaunchSpec spec, LaunchObservers observers);
  ~Grid();

  /// The first failure wins. The workers stop soon after.
  void fail(Outcome failure);
  bool failed() const { return outcome.load(std::memory_order_relaxed) != Outcome::kSuccess; }
  /// Ends the launch because warpgrind cannot go on with it.
  void give_up(std::string message, Site site);

  memory::AddressSpace& memory;
  report::Sink& sink;
  const LaunchSpec spec;
  const Program& program;
  const LaunchObservers observers;

  const Dim3 clusters;  // the grid, counted in clusters
  const uint32_t warps_per_block;
  const Site kernel_sites;
  std::vector<SharedVariable> shared;  // the program's, with the launch's dynamic size
  uint32_t shared_bytes = 0;
  using ThreadIds = std::array<std::array<uint32_t, kWarpSize>, 3>;
  std::vector<ThreadIds> thread_ids;        // for each warp of a block
  memory::Allocation* workspace = nullptr;  // where a cooperative launch keeps its grid barrier
  std::vector<Worker*> workers;
  /// An observer that watches only some clusters sets this as the launch starts, so that none of them is cancelled.
  std::function<bool(uint64_t cluster)> must_start;

  std::atomic<Outcome> outcome = Outcome::kSuccess;
  /// After a failed assertion the blocks that a GPU would have been running go on, and print their own.
  std::atomic<bool> asserted = false;
  /// See Launch::run. The first is set between slices.
  bool takes_turns = false;
  std::atomic<bool> gave_way = false;

  alignas(64) std::mutex output_mutex;
  std::string output, error_output;
};

}  // namespace wg::engine
