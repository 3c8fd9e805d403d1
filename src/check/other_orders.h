// Runs a launch that passes flags in a few other orders, before it runs for real.
//
// Most races are found whichever access comes first. But a lock or a flag orders whatever happens to pass through it:
//
//     if (blockIdx.x == 0) *result = 0;    // block 0 runs first here, and takes the lock afterwards
//     lock(); *result += part; unlock();   // so every other block is ordered after that store, by luck
//
// So each such kernel gets trials with other seeds, in which blocks start in another order and are preempted at their
// atomics. A trial runs on the program's own memory, and all that it wrote is then undone. What it prints is dropped.
// It stops at a budget, and before it touches memory that the host can see. Kernels that use the heap get no trials.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "check/common/checked_launch.h"

namespace wg::check {

class OtherOrders {
 public:
  /// No other work may run meanwhile. Returns the errors of the first trial that has any.
  std::vector<report::Finding> try_launch(CheckedProcess& process, const engine::LaunchSpec& spec);

 private:
  std::map<std::string, std::set<uint64_t>> tried_;  // by the kernel's name: the sizes of the grids
};

}  // namespace wg::check
