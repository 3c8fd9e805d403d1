#include "engine/ir/program.h"

#include <algorithm>
#include <set>
#include <unordered_set>

namespace wg::engine {
namespace {

/// Follows both sides, always advancing the one furthest behind, until one position is left: every path to the exit
/// passes it. A path that traps simply ends, so an assertion inside the branch does not stretch the region.
BranchRegion find_region(const Function& function, uint32_t branch) {
  const auto end = static_cast<uint32_t>(function.code.size());
  BranchRegion region{.rejoin = end};
  std::set<uint32_t> front;
  std::unordered_set<uint32_t> visited;
  const auto reach = [&](uint32_t at) {
    if (!visited.contains(at)) front.insert(at);
  };
  for (uint32_t at = branch;;) {
    visited.insert(at);
    const Detail& detail = function.details[at];
    if (detail.control() == Control::kNext || detail.control() == Control::kBranch) reach(at + 1);
    if (detail.has_target()) reach(detail.target);
    if (detail.control() == Control::kLeave) reach(end);
    if (detail.control() == Control::kTable) std::ranges::for_each(function.tables[detail.target], reach);
    if (front.size() <= 1) break;
    at = front.extract(front.begin()).value();
    region.operations.push_back(at);
  }
  if (!front.empty()) region.rejoin = *front.begin();
  for (const uint32_t at : region.operations) {
    for (const Row row : function.code[at].results()) region.written.push_back(row);
  }
  std::ranges::sort(region.written, {}, [](Row row) { return std::pair(row.offset(), row.width()); });
  region.written.erase(std::unique(region.written.begin(), region.written.end()), region.written.end());
  return region;
}

}  // namespace

bool Function::leads_forward(uint32_t from, uint32_t to) const {
  std::vector<bool> reached(code.size() + 1);
  reached[from] = true;
  for (uint32_t at = from; at < to; ++at) {
    if (!reached[at]) continue;
    const Detail& detail = details[at];
    if (detail.control() == Control::kNext || detail.control() == Control::kBranch) reached[at + 1] = true;
    if (detail.has_target()) reached[detail.target] = true;
    if (detail.control() != Control::kTable) continue;
    for (const uint32_t target : tables[detail.target]) reached[target] = true;
  }
  return reached[to];
}

const BranchRegion& Function::region(uint32_t branch) const {
  const std::lock_guard lock(mutex_);
  const auto found = regions_.find(branch);
  return found != regions_.end() ? found->second : regions_[branch] = find_region(*this, branch);
}

Site Program::sites_for(const Function& callee, Site call) const {
  const std::lock_guard lock(mutex_);
  Site& first = sites_[{call, callee.index}];
  if (first == 0) first = open_sites(callee.source, call);
  return first;
}

}  // namespace wg::engine
