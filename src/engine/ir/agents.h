// Who carries out an access: the thread itself, or a unit that works for it while the thread goes on.
//
// The engine moves the data of an asynchronous operation as soon as it is issued. A correct program cannot tell, since
// it waits before it looks. The agent tells the checks which wait that must be.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace wg::engine {

enum class Agent : uint8_t {
  kThread,
  kCopy,
  kBulkRead,
  kBulkWrite,
  kMatrix,
  kMbarrier,
  kTensorCore,
  kTensorLoad,
  kTensorStore
};

/// How a thread learns that an agent's access is over.
enum class Completion : uint8_t {
  kAtOnce,
  kLaneGroups,       // each lane commits its operations in groups, and waits for all but its latest few groups
  kAllIssued,        // one wait, or one signal to an mbarrier, covers all that the lanes have issued
  kWarpgroupGroups,  // four warps issue, commit in groups and wait as one
  kMbarrierPhase,    // the operation names an mbarrier, whose phase cannot end before it does
};

struct AgentInfo {
  Completion completion;
  /// For kLaneGroups: the agent whose commits close this one's groups.
  Agent commits_with;
  /// A wait for this agent is a wait for that one too.
  Agent also_ends;
  /// Its accesses go through the async proxy, so a thread's own write needs a proxy fence to reach them.
  bool async_proxy;
  std::string_view name;
  std::string_view how_to_wait;
};

/// In the order of Agent.
inline constexpr auto kAgents = std::to_array<AgentInfo>({
    {Completion::kAtOnce, Agent::kThread, Agent::kThread, false, "a thread", ""},
    {Completion::kLaneGroups, Agent::kCopy, Agent::kCopy, false, "a cp.async",
     "wait with cp.async.wait_group in the thread that issued the copy; other threads also need a barrier after that "
     "wait"},
    // The source of a bulk copy to global memory, and then its destination.
    {Completion::kLaneGroups, Agent::kBulkWrite, Agent::kBulkRead, true, "a bulk copy",
     "wait with cp.async.bulk.wait_group.read in the thread that issued the copy, then tell the other threads with a "
     "barrier"},
    {Completion::kLaneGroups, Agent::kBulkWrite, Agent::kBulkRead, true, "a bulk copy",
     "wait with cp.async.bulk.wait_group, without .read, in the thread that issued the copy"},
    {Completion::kWarpgroupGroups, Agent::kMatrix, Agent::kMatrix, true, "a wgmma",
     "wait with wgmma.wait_group before the operand is reused or its stage is released"},
    {Completion::kMbarrierPhase, Agent::kMbarrier, Agent::kMbarrier, true, "a bulk copy",
     "wait for the mbarrier phase that the copy completes; check the parity, and that expect_tx counts all its bytes"},
    // tcgen05.mma, cp and shift.
    {Completion::kAllIssued, Agent::kTensorCore, Agent::kTensorCore, true, "a tcgen05 operation",
     "run tcgen05.commit after it in the thread that issued it, and wait for that mbarrier before the memory is used"},
    {Completion::kAllIssued, Agent::kTensorLoad, Agent::kTensorLoad, false, "a tcgen05.ld",
     "run tcgen05.wait::ld before the barrier or the arrival that hands the columns back"},
    {Completion::kAllIssued, Agent::kTensorStore, Agent::kTensorStore, false, "a tcgen05.st",
     "run tcgen05.wait::st before the barrier or the arrival that hands the columns on"},
});

constexpr const AgentInfo& info_of(Agent agent) { return kAgents[static_cast<size_t>(agent)]; }

constexpr uint32_t kWarpsInWarpgroup = 4;

}  // namespace wg::engine
