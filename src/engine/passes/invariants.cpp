#include "engine/passes/invariants.h"

#include <algorithm>

#include "engine/ir/def_use.h"
#include "engine/ir/flow_graph.h"

namespace wg::engine {
namespace {

/// Each takes a row for good, and a long kernel gains nothing.
constexpr size_t kMostInvariants = 96;

/// Whether it can run unseen by the observers.
bool is_silent(const Operation& op) {
  if (op.detail.guarded || op.detail.watched || op.detail.collective() || op.result_count != 1) return false;
  if (op.is(Opcode::kCompute)) {
    using Rule = Flow::Rule;
    const Rule rule = op.flow.rule;
    const bool compares = op.detail.result_type == ptx::Type::kPred && op.detail.source_type != ptx::Type::kPred;
    return compares || rule == Rule::kAnd || rule == Rule::kOr || rule == Rule::kBitwise ||
           (rule == Rule::kMove && !op.detail.computes);
  }
  return is_lanewise(op.detail.opcode) || op.is(Opcode::kLoadParameter) || op.is(Opcode::kThreadIndex) ||
         op.has(effect::kSameInGrid);
}

}  // namespace

uint32_t hoist_invariants(Listing& listing) {
  const DefUse def_use(listing);
  // Every thread runs these exactly once, so the count of instructions stays true.
  const BasicBlock entry = find_blocks(listing).front();
  const uint32_t end = entry.predecessors.empty() ? entry.end : 0;
  std::vector<bool> invariant(listing.registers.size());
  const auto is_known = [&](Reg reg) { return reg.constant || invariant[reg.id]; };
  std::vector<Operation> hoisted, rest;
  std::vector<uint32_t> moved_to;  // counted in `rest`
  for (uint32_t at = 0; at < listing.operations.size(); ++at) {
    const Operation& op = listing.operations[at];
    moved_to.push_back(static_cast<uint32_t>(rest.size()));
    const uint32_t result = op.result_count != 0 ? listing.results(op)[0].id : 0;
    const bool hoists = at < end && hoisted.size() < kMostInvariants && is_silent(op) &&
                        def_use.definitions(result).size() == 1 &&
                        (def_use.uses(result).empty() || def_use.uses(result).front() > at) &&
                        std::ranges::all_of(listing.sources(op), is_known);
    (hoists ? hoisted : rest).push_back(op);
    if (hoists) invariant[result] = true;
  }

  const auto count = static_cast<uint32_t>(hoisted.size());
  for (Operation& op : rest) {
    if (op.detail.has_target()) op.detail.target = count + moved_to[op.detail.target];
    for (const Reg reg : listing.sources(op)) {
      if (!reg.constant && invariant[reg.id]) listing.kept.push_back(reg.id);
    }
    if (op.detail.guarded && invariant[op.guard.id]) listing.kept.push_back(op.guard.id);
  }
  for (std::vector<uint32_t>& table : listing.tables) {
    for (uint32_t& target : table) target = count + moved_to[target];
  }
  listing.operations = std::move(hoisted);
  listing.operations.insert(listing.operations.end(), rest.begin(), rest.end());
  return count;
}

}  // namespace wg::engine
