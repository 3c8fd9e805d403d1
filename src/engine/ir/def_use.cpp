#include "engine/ir/def_use.h"

#include <numeric>
#include <utility>

namespace wg::engine {

DefUse::DefUse(const Listing& listing) : listing_(listing), starts_(2 * listing.registers.size() + 2) {
  const auto for_each_mention = [&](auto visit) {
    for (uint32_t at = 0; at < listing.operations.size(); ++at) {
      const Operation& op = listing.operations[at];
      for (const Reg reg : listing.results(op)) visit(2 * size_t{reg.id}, at);
      for (const Reg reg : listing.sources(op)) {
        if (!reg.constant) visit(2 * size_t{reg.id} + 1, at);
      }
      if (op.detail.guarded) visit(2 * size_t{op.guard.id} + 1, at);
    }
  };
  // A counting sort. Each count stands two places on, so that filling in leaves each range's start in its own place.
  for_each_mention([&](size_t index, uint32_t) { ++starts_[index + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  operations_.resize(starts_.back());
  for_each_mention([&](size_t index, uint32_t at) { operations_[starts_[index + 1]++] = at; });
}

std::vector<bool> DefUse::slice(std::vector<uint32_t> seeds, bool forward, Filter follows) const {
  std::vector<bool> inside(listing_.registers.size());
  while (!seeds.empty()) {
    const uint32_t reg = seeds.back();
    seeds.pop_back();
    if (inside[reg]) continue;
    inside[reg] = true;
    for (const uint32_t at : forward ? uses(reg) : definitions(reg)) {
      const Operation& op = listing_.operations[at];
      for (const Reg next : forward ? listing_.results(op) : listing_.sources(op)) {
        if (!next.constant && !inside[next.id] && follows(op, next)) seeds.push_back(next.id);
      }
    }
  }
  return inside;
}

std::vector<bool> DefUse::forward_slice(std::vector<uint32_t> seeds, Filter follows) const {
  return slice(std::move(seeds), true, follows);
}

std::vector<bool> DefUse::backward_slice(std::vector<uint32_t> seeds, Filter follows) const {
  return slice(std::move(seeds), false, follows);
}

}  // namespace wg::engine
