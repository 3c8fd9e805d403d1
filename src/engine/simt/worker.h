// What one host thread keeps while it runs its share of a launch.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "engine/simt/grid.h"
#include "engine/simt/threads.h"

namespace wg::engine {

/// The addresses from `low` to `low + size` are valid, and `low` has the offset `start` in Access::storage.
struct Region {
  uint64_t low = 0;
  uint32_t size = 0, start = 0;
};

class alignas(64) Worker {
 public:
  /// The GPU's clock starts at `first_cycle`.
  Worker(Grid& grid, uint64_t first_cycle);

  /// Ends the launch, and stops the running lanes.
  void fail(Outcome outcome);
  /// Reports a fault, or fails the launch with `outcome` if nobody reports it.
  void fault(const Fault& fault, Outcome outcome);
  /// Reports a fault that the lanes cannot go on from.
  void abort(const Fault& fatal, Outcome outcome) {
    fault(fatal, outcome);
    fail(outcome);
  }
  /// The running lanes may be about to set a flag. Ends the slice, if the launch takes turns with another.
  void give_way();
  void misuse(const Misuse& misuse) const;
  void violation(const Violation& violation) const;

  /// The frame for the running lanes' call of `callee`. Null if the stack has no room.
  Frame* enter_frame(const Function& callee, const Instr* call, uint32_t arguments);
  /// Takes `lanes` out of a frame that is not the root, and recycles it if they were the last.
  void leave_frame(Frame& frame, LaneMask lanes);

  /// What a shared address's tag names, or null. The parts that kernels have carved come after the variables.
  const SharedVariable* shared_variable(uint32_t tag) const {
    if (tag <= grid.shared.size()) [[likely]]
      return &grid.shared[tag - 1];
    return tag <= grid.shared.size() + carved.size() ? carved[tag - 1 - grid.shared.size()].get() : nullptr;
  }

  /// The clock that kernels read. It counts work, not time, so that runs repeat.
  uint64_t cycles() const { return operations + idle_cycles; }

  Grid& grid;
  /// Takes a cluster that has not started out of the launch, for the given one to do its work. Returns its position.
  std::function<std::optional<Dim3>(Cluster&)> cancel_cluster;
  Context context;
  ObserverList observers;
  std::vector<std::unique_ptr<Cluster>> resident;
  std::vector<std::unique_ptr<SharedVariable>> carved;  // see isa/carving.cpp
  Frame scratch;                                        // for collectives whose lanes are at different instructions
  uint64_t operations = 0, thread_operations = 0, finished_clusters = 0;
  uint64_t idle_cycles;  // earlier launches, sleeping and reading the clock
  bool polled_global = false;
  /// Whether the running warp lets the other blocks go on once it has read a flag. Blocks that wait for each other
  /// would otherwise each run up to their next wait, and the flags would order all that they do.
  bool yields_after_poll = false;
  std::vector<uint8_t> staging;                                                // see BulkTransfer
  std::unordered_map<Site, std::shared_ptr<const report::Stack>> heap_stacks;  // of its calls of malloc and free
  /// What each memory operation last used, by a hash of its address.
  std::array<memory::Allocation*, 128> recent_allocations{};
  std::array<Region, 128> recent_variables{};  // of its own block, less the rank

 private:
  Site sites_for(const Function& callee, const Frame& caller, const Instr* call);

  alignas(64) std::array<uint64_t, kWarpSize> non_finite_cells_;
  std::vector<std::unique_ptr<Frame>> frames_;
  std::vector<std::vector<Frame*>> spare_frames_;  // for each function
  std::unordered_map<uint64_t, Site> call_sites_;
};

/// Gives a frame its registers.
void prepare_frame(Frame& frame, const Function& function);
/// Zeroes what may be read before it is written, so that no result depends on an earlier thread.
void clear_unset_registers(Frame& frame, LaneMask lanes);

}  // namespace wg::engine
