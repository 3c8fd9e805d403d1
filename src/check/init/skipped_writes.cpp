#include "check/init/skipped_writes.h"

#include <algorithm>
#include <map>
#include <set>

namespace wg::check {
namespace {

using engine::Control;
using engine::Row;

/// Walks the code from `start` up to where the sides rejoin, in the order in which it lies.
bool leads_to_write(const engine::Function& function, uint32_t start, const engine::BranchRegion& region,
                    const RegisterShadow& shadow, unsigned lane) {
  std::map<uint32_t, bool> rewritten;  // by a row's offset: whether it is undefined now
  const auto is_undefined = [&](Row row) {
    const auto found = row.constant() ? rewritten.end() : rewritten.find(row.offset());
    return found != rewritten.end() ? found->second : engine::has_lane(shadow.tainted(row), lane);
  };
  for (std::set<uint32_t> front = {start}; !front.empty();) {
    const uint32_t at = front.extract(front.begin()).value();
    if (at == region.rejoin) continue;
    const engine::Instr& instr = function.code[at];
    const engine::Detail& detail = function.details[at];
    if (writes_visibly(detail) && (!detail.guarded || is_undefined(instr.guard))) return true;
    const bool undefined = std::ranges::any_of(instr.sources(), is_undefined);
    for (const Row row : instr.results()) rewritten[row.offset()] = undefined;
    const bool either_way = detail.control() == Control::kBranch && undefined;
    if (detail.control() == Control::kNext || either_way) front.insert(at + 1);
    if ((detail.control() == Control::kJump || either_way) && detail.target > at) front.insert(detail.target);
  }
  return false;
}

}  // namespace

WritingSides find_writing_sides(const engine::Function& function, uint32_t branch, const RegisterShadow& shadow,
                                unsigned lane) {
  const engine::BranchRegion& region = function.region(branch);
  return {leads_to_write(function, function.details[branch].target, region, shadow, lane),
          leads_to_write(function, branch + 1, region, shadow, lane)};
}

}  // namespace wg::check
