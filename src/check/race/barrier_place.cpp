// The barrier goes before the second access, and is lifted out of each branch and loop that does not hold the first one
// too. If what holds both is taken by only some threads, there is no place for it.
#include "check/race/barrier_place.h"

#include <algorithm>

namespace wg::check {
namespace {

using engine::Function;
using engine::Opcode;

bool is_access_of(const Function& function, uint32_t at, uint32_t leader) {
  return function.details[at].line_leader == leader && function.details[at].effects.has(engine::effect::kMemory);
}

bool branches_back(const Function& function, uint32_t at) {
  return function.details[at].has_target() && function.details[at].target <= at;
}

bool comes_round(const Function& function, uint32_t first, uint32_t second, Meeting meeting) {
  uint32_t at = second;
  while (at < function.code.size() && !is_access_of(function, at, second)) ++at;
  for (bool went_back = false; at < function.code.size();) {
    const engine::Detail& detail = function.details[at];
    if (detail.opcode == Opcode::kBarrier || (detail.opcode == Opcode::kWarpBarrier && meeting != Meeting::kBlock))
      break;
    if (is_access_of(function, at, first)) return true;
    const bool goes_back = !went_back && branches_back(function, at) && detail.target <= first;
    went_back |= goes_back;
    at = goes_back ? detail.target : at + 1;
  }
  return false;
}

/// Whether all who must meet take the branch alike. A thread that leaves the kernel is not waited for.
bool keeps_together(const engine::Frame& frame, uint32_t branch, Meeting meeting) {
  const Function& function = *frame.function;
  const engine::Detail& detail = function.details[branch];
  if (detail.uniform) return true;
  if (detail.opcode != Opcode::kBranch) return false;
  const auto leaves = [&](uint32_t at) { return function.details[at].opcode == Opcode::kLeave; };
  if (frame.caller == nullptr && (leaves(detail.target) || leaves(branch + 1))) return true;
  const engine::BranchRegion& region = function.region(branch);
  const bool ends_loop = std::ranges::any_of(region.operations, [&](uint32_t at) { return at < branch; });
  return meeting == Meeting::kWarp && !ends_loop;
}

/// Calls `visit(branch)` for each branch that decides on an operation of that line.
template <class Visit>
void for_each_branch_around(const Function& function, uint32_t leader, Visit visit) {
  for (uint32_t branch = 0; branch < function.code.size(); ++branch) {
    const engine::Control control = function.details[branch].control();
    if (control != engine::Control::kBranch && control != engine::Control::kTable) continue;
    const auto is_of_line = [&](uint32_t at) { return is_access_of(function, at, leader); };
    if (std::ranges::any_of(function.region(branch).operations, is_of_line)) visit(branch);
  }
}

bool all_make_the_call(const engine::Frame& frame, Meeting meeting) {
  bool together = true;
  for (const engine::Frame* inner = &frame; inner->caller != nullptr; inner = inner->caller) {
    const Function& caller = *inner->caller->function;
    for_each_branch_around(caller, caller.detail(inner->call).line_leader,
                           [&](uint32_t branch) { together &= keeps_together(*inner->caller, branch, meeting); });
  }
  return together;
}

/// How many frames, from the outermost, the two stacks share.
size_t common_depth(const report::Stack& a, const report::Stack& b) {
  const auto same_line = [](const report::Frame& x, const report::Frame& y) {
    return x.line == y.line && x.file == y.file;
  };
  return static_cast<size_t>(std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend(), same_line).first - a.rbegin());
}

}  // namespace

BarrierPlace place_barrier(const engine::Frame& frame, engine::Site first_site, engine::Site second_site,
                           Meeting meeting) {
  const Function& function = *frame.function;
  const uint32_t first = first_site - frame.sites, second = second_site - frame.sites;
  const report::Stack earlier = engine::stack_of(first_site);
  report::Stack before = engine::stack_of(second_site);
  const size_t depth = common_depth(earlier, before);
  if (depth >= std::min(earlier.size(), before.size())) return {};
  if (comes_round(function, first, second, meeting)) return {.comes_round = true};
  if (!all_make_the_call(frame, meeting)) return {};

  // Only the function in which the two part can take the barrier.
  before.erase(before.begin(), before.end() - static_cast<ptrdiff_t>(depth) - 1);
  const int first_line = earlier.rbegin()[static_cast<ptrdiff_t>(depth)].line, second_line = before.front().line;
  std::vector<uint32_t> around_first;
  for_each_branch_around(function, first, [&](uint32_t branch) { around_first.push_back(branch); });
  bool possible = true;
  for_each_branch_around(function, second, [&](uint32_t branch) {
    if (std::ranges::count(around_first, branch) != 0) {
      possible &= keeps_together(frame, branch, meeting);
      return;
    }
    const report::Stack test = engine::stack_of(frame.sites + branch);
    const bool in_function = test.size() > depth && common_depth(test, before) >= depth;
    const int line = in_function ? test.rbegin()[static_cast<ptrdiff_t>(depth)].line : 0;
    if (line != 0 && line <= second_line && (line > first_line || first_line > second_line)) {
      before.front().line = std::min(before.front().line, line);
    } else {
      possible &= keeps_together(frame, branch, meeting);
    }
  });
  return {possible ? before : report::Stack()};
}

}  // namespace wg::check
