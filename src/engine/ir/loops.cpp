#include "engine/ir/loops.h"

namespace wg::engine {

LoopMap::LoopMap(const Listing& listing) : inside(listing.operations.size()) {
  struct Loop {
    uint32_t first, last;
  };
  std::vector<Loop> open;  // the innermost is last
  for (auto at = static_cast<uint32_t>(listing.operations.size()); at-- > 0;) {
    const Operation& op = listing.operations[at];
    while (!open.empty() && open.back().first > at) open.pop_back();
    const bool goes_back = op.detail.has_target() && op.detail.target <= at;
    if (goes_back) open.push_back({op.detail.target, at});
    inside[at] = !open.empty();
    if (!inside[at] || !op.is(Opcode::kBranch) || listing.sources(op)[0].constant) continue;
    if (goes_back || op.detail.target > open.back().last) exit_conditions.push_back(listing.sources(op)[0].id);
  }
}

}  // namespace wg::engine
