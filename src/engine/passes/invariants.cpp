#include "engine/passes/invariants.h"

#include <algorithm>

#include "engine/ir/def_use.h"
#include "engine/ir/flow_graph.h"

namespace wg::engine {
namespace {

/// Each takes a row for good, and a long kernel gains nothing.
constexpr size_t kMostInvariants = 96;

/// Whether it can run for lanes that will never reach it, and unseen by the observers.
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
  std::vector<bool> may_be_unset(listing.registers.size()), invariant(listing.registers.size());
  for_each_live_in(listing, find_blocks(listing), [&](uint32_t reg, uint32_t block) {
    if (block == 0) may_be_unset[reg] = true;
  });
  const auto is_known = [&](Reg reg) { return reg.constant || invariant[reg.id]; };
  std::vector<Operation> hoisted, rest;
  std::vector<uint32_t> moved_to;  // counted in `rest`
  for (const Operation& op : listing.operations) {
    moved_to.push_back(static_cast<uint32_t>(rest.size()));
    const uint32_t result = op.result_count != 0 ? listing.results(op)[0].id : 0;
    const bool hoists = hoisted.size() < kMostInvariants && is_silent(op) && !may_be_unset[result] &&
                        def_use.definitions(result).size() == 1 && std::ranges::all_of(listing.sources(op), is_known);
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
