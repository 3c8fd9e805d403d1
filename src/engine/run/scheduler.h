// Decides what one worker thread runs next: which cluster, which of its warps, and which lanes of that warp.
//
// The aim is a schedule that a GPU could have had, that is quick on a CPU, and that repeats. It need not be the
// schedule that shows a bug: the race check judges by what orders two accesses, and not by which came first.
//
// Lanes. Lanes of a warp that are at the same place form a strand. The strand that is furthest behind in the code runs
// first, until it reaches another and they merge. Since passes/block_order.h lets only loops branch backwards, lanes
// meet again wherever they can. In
//
//     if (lane < 16) a(); else b();
//     c();
//
// lanes 0-15 run `a` and stop before `c`, lanes 16-31 run `b`, and all 32 run `c` together. A strand that reads the
// same flags twice round a loop and changes nothing is spinning. It yields, so the lanes of one warp can wait for each
// other.
//
// Warps. A warp's turn lasts until it waits, spins, arrives at an mbarrier, or has taken `kFuel` backward branches.
// Warps take turns in ascending order. A seed other than 1 shuffles them, and cuts turns short at random.
//
// Clusters. A launch without clusters counts each block as one. A worker runs one cluster to its end if it can, so that
// memory does not grow with the grid. It starts more only while all that it has wait for something outside themselves,
// and never more than the real GPU would hold. So a hand-made grid barrier hangs here exactly if it would there.
// With a seed other than 1, a kernel that reads flags starts a few clusters at once, and preempts them at those reads.
//
// Slices. A launch runs for a budget of operations at a time, and other streams get a turn in between. If no cluster
// ends in a slice, stall_probe.h looks for a deadlock.
//
// A change here must keep three things true:
// - A cluster never moves to another worker. Observers keep a block's state with no lock.
// - With one worker, the same seed gives the same run. So budgets count operations and never time. The debugger goes
//   backwards by running the launch again.
// - Clusters start in an order in which one that waits for an earlier one is released, as CUB's look-back needs.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/run/cluster_queue.h"
#include "engine/simt/worker.h"
#include "support/mix_bits.h"

namespace wg::engine {

class Scheduler {
 public:
  Scheduler(Grid& grid, ClusterQueue& queue, uint64_t first_cycle);

  /// Runs until `budget` more operations are done, the slice is over, or no cluster is left. Does not throw.
  void run_slice(uint64_t budget);
  /// Starts up to `count` more clusters, and returns whether it started any.
  bool admit(uint64_t count);
  /// Gives each ready warp of the cluster one turn that ends at its next backward branch, with one more observer.
  void step(Cluster& cluster, Observer& probe);

  Worker worker;

 private:
  enum class Visit : uint8_t { kDone, kBusy, kWaiting };

  // In scheduler.cpp.
  void run_clusters(uint64_t budget);
  void compute_invariants(Warp& warp);
  std::unique_ptr<Cluster> make_cluster();
  void start_block(Block& block);
  std::optional<Dim3> cancel_cluster(Cluster& asking);
  void retire(size_t index);
  Visit visit(Cluster& cluster);
  /// Returns the warps that spun.
  uint32_t run_block(Block& block, uint32_t warps);
  uint64_t random() { return mix_bits(random_state_ += 0x9e3779b97f4a7c15); }

  // In warp_turn.cpp.
  /// Returns whether the turn ended with all its ready lanes spinning.
  bool run_warp(Warp& warp);
  const Instr* pick_strand(Warp& warp);
  const Instr* pick_among_strands(Warp& warp);
  const Instr* run_watched(const Instr* pc, uint64_t& count);

  Grid& grid_;
  ClusterQueue& queue_;
  ClusterQueue::Claim claim_;
  ObserverSet observers_ = 0;  // those of the launch
  ObserverSet probe_ = 0;      // set during `step`
  bool stepping_ = false;      // somebody wants each step of the running block
  uint64_t random_state_;
  std::vector<std::unique_ptr<Cluster>> spare_;
};

}  // namespace wg::engine
