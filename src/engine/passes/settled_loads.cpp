#include "engine/passes/settled_loads.h"

#include <algorithm>

namespace wg::engine {
namespace {

bool acts_on_sources(const Operation& op) {
  return op.is(Opcode::kStore) || op.is(Opcode::kAtomic) || op.is(Opcode::kTensorStore) || op.is(Opcode::kBranch);
}

bool may_hand_back(const Listing& listing, const Operation& op) {
  if (op.is(Opcode::kTensorLoad) || op.is(Opcode::kTensorStore) || op.is(Opcode::kLoad)) return false;
  if (op.is(Opcode::kMbarrier)) return op.result_count == 0 || listing.results(op)[0].width != Width::kPred;
  return op.is(Opcode::kBarrier) || op.is(Opcode::kCall) || op.has(effect::kStrong | effect::kTensorMemory);
}

/// `latest_load` has, for each register, the load that its value is computed from.
bool is_settled(const Listing& listing, uint32_t load, std::vector<uint32_t>& latest_load) {
  for (uint32_t at = load; at < listing.operations.size(); ++at) {
    const Operation& op = listing.operations[at];
    const bool depends = at == load || std::ranges::any_of(listing.sources(op), [&](Reg reg) {
                           return !reg.constant && latest_load[reg.id] == load;
                         });
    if (depends && acts_on_sources(op)) return true;
    if (may_hand_back(listing, op)) return false;
    for (const Reg reg : listing.results(op)) {
      if (depends || !op.detail.guarded) latest_load[reg.id] = depends ? load : UINT32_MAX;
    }
  }
  return false;
}

}  // namespace

void find_settled_loads(Listing& listing) {
  std::vector<uint32_t> latest_load;
  for (uint32_t at = 0; at < listing.operations.size(); ++at) {
    if (!listing.operations[at].is(Opcode::kTensorLoad)) continue;
    latest_load.resize(listing.registers.size(), UINT32_MAX);
    listing.operations[at].detail.settled = is_settled(listing, at, latest_load);
  }
}

}  // namespace wg::engine
