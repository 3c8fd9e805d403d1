// Numbers for those who make accesses in a block: its warps, and the agents that work for them.
//
// The numbering follows from engine/ir/agents.h. An agent has an actor for each warp, for each warpgroup or for each
// mbarrier, according to how it is waited for.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "engine/ir/agents.h"
#include "engine/ir/lanes.h"

namespace wg::check {

/// A warp's own threads have its index.
using Actor = uint16_t;

namespace actors {

using engine::Agent;
using engine::Completion;
using engine::kAgents;

constexpr uint32_t kMostWarps = 32, kMostWarpgroups = kMostWarps / engine::kWarpsInWarpgroup;

constexpr size_t count_of(Completion completion) {
  return std::ranges::count(kAgents, completion, &engine::AgentInfo::completion);
}

constexpr size_t kLaneGroupAgents = count_of(Completion::kLaneGroups);
constexpr size_t kWarpgroupAgents = count_of(Completion::kWarpgroupGroups);
constexpr size_t kAllIssuedAgents = count_of(Completion::kAllIssued);
constexpr Actor kFirstLaneGroup = kMostWarps, kFirstAllIssued = kFirstLaneGroup + kMostWarps * kLaneGroupAgents,
                kFirstWarpgroup = kFirstAllIssued + kMostWarps * kAllIssuedAgents,
                kFirstMbarrier = kFirstWarpgroup + kMostWarpgroups * kWarpgroupAgents;

inline constexpr auto kIndices = [] {
  std::array<uint8_t, kAgents.size()> indices{};
  for (size_t agent = 0; agent < kAgents.size(); ++agent) {
    for (size_t earlier = 0; earlier < agent; ++earlier)
      indices[agent] += kAgents[earlier].completion == kAgents[agent].completion ? 1 : 0;
  }
  return indices;
}();

/// Its place among the agents that are waited for in the same way.
constexpr size_t index_of(Agent agent) { return kIndices[static_cast<size_t>(agent)]; }

constexpr Actor of_lane_group(uint32_t warp, size_t index) {
  return static_cast<Actor>(kFirstLaneGroup + warp * kLaneGroupAgents + index);
}
constexpr Actor of_warpgroup(uint32_t warp, size_t index) {
  return static_cast<Actor>(kFirstWarpgroup + warp / engine::kWarpsInWarpgroup * kWarpgroupAgents + index);
}
constexpr Actor of_mbarrier(uint32_t offset) { return static_cast<Actor>(kFirstMbarrier + offset / 8); }

/// For every agent but one that completes on an mbarrier.
constexpr Actor of(Agent agent, uint32_t warp) {
  const Completion completion = engine::info_of(agent).completion;
  if (completion == Completion::kAtOnce) return static_cast<Actor>(warp);
  if (completion == Completion::kAllIssued)
    return static_cast<Actor>(kFirstAllIssued + warp * kAllIssuedAgents + index_of(agent));
  return completion == Completion::kLaneGroups ? of_lane_group(warp, index_of(agent))
                                               : of_warpgroup(warp, index_of(agent));
}

struct Identity {
  Agent agent = Agent::kMbarrier;
  uint8_t warp = 0;  // the first of a warpgroup, and 0 for an mbarrier
};

inline constexpr auto kIdentities = [] {
  std::array<Identity, kFirstMbarrier> identities{};
  for (size_t agent = 0; agent < kAgents.size(); ++agent) {
    for (uint32_t warp = kMostWarps; warp-- > 0 && kAgents[agent].completion != Completion::kMbarrierPhase;)
      identities[of(static_cast<Agent>(agent), warp)] = {static_cast<Agent>(agent), static_cast<uint8_t>(warp)};
  }
  return identities;
}();

constexpr Identity identity_of(Actor actor) { return actor < kFirstMbarrier ? kIdentities[actor] : Identity(); }
constexpr Agent agent_of(Actor actor) { return identity_of(actor).agent; }

}  // namespace actors
}  // namespace wg::check
