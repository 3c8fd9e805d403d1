#include "engine/passes/settled_loads.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "engine/simt/observer.h"

namespace wg::engine {
namespace {

const Instr* run_implied_wait(Context& context, const Instr* instr) {
  for (Observer& observer : observers_of(context, Event::kAsyncGroup)) observer.on_wait(context, Agent::kTensorLoad, 0);
  return instr + 1;
}

bool acts_on_sources(const Operation& op) {
  return op.is(Opcode::kStore) || op.is(Opcode::kStackStore) || op.is(Opcode::kAtomic) || op.is(Opcode::kTensorStore) ||
         op.is(Opcode::kBranch);
}

bool may_hand_back(const Listing& listing, const Operation& op) {
  if (op.is(Opcode::kTensorLoad) || op.is(Opcode::kTensorStore) || op.is(Opcode::kLoad)) return false;
  if (op.is(Opcode::kMbarrier)) return op.result_count == 0 || listing.results(op)[0].width != Width::kPred;
  return op.is(Opcode::kBarrier) || op.is(Opcode::kCall) || op.has(effect::kStrong | effect::kTensorMemory);
}

/// Marks the operations before which the load is as good as over. A wait covers all earlier loads, so it comes before
/// as many of the later ones as it can. `from_load` has, for each register, the load that its value may be computed
/// from.
void find_ends(const Listing& listing, uint32_t load, std::vector<uint32_t>& from_load, std::vector<bool>& waits) {
  const auto size = static_cast<uint32_t>(listing.operations.size());
  std::optional<uint32_t> earliest = load + 1;
  uint32_t at = load;
  bool may_skip = false;
  for (; at < size; ++at) {
    const Operation& op = listing.operations[at];
    const bool is_wait =
        op.is(Opcode::kAsyncGroup) && op.has(effect::kTensorMemory) && static_cast<Agent>(op.imm) == Agent::kTensorLoad;
    if (is_wait && !may_skip && !op.detail.guarded) return;
    may_skip = may_skip || op.is(Opcode::kBranch);
    const bool depends = at == load || std::ranges::any_of(listing.sources(op), [&](Reg reg) {
                           return !reg.constant && from_load[reg.id] == load;
                         });
    if (depends && acts_on_sources(op)) break;
    if (may_hand_back(listing, op)) earliest.reset();
    if (op.is(Opcode::kTensorLoad) && !earliest) earliest = at;
    for (const Reg reg : depends ? listing.results(op) : std::span<const Reg>()) from_load[reg.id] = load;
  }
  if (at == size) return;
  waits[earliest.value_or(at)] = true;
  // A thread that branches round the use has no need of the value.
  for (; !earliest && at < size && !listing.operations[at].is(Opcode::kTensorLoad); ++at)
    waits[at] = waits[at] || may_hand_back(listing, listing.operations[at]);
}

}  // namespace

void settle_tensor_loads(Listing& listing) {
  if (!listing.effects().has(effect::kTensorMemory)) return;
  std::vector<uint32_t> from_load(listing.registers.size(), UINT32_MAX);
  std::vector<bool> waits(listing.operations.size());
  for (uint32_t at = 0; at < listing.operations.size(); ++at) {
    if (listing.operations[at].is(Opcode::kTensorLoad)) find_ends(listing, at, from_load, waits);
  }
  // The branches name operations by now, so each operation is its own label.
  listing.labels.resize(listing.operations.size());
  std::iota(listing.labels.begin(), listing.labels.end(), 0);
  listing.rewrite([&](uint32_t at, std::vector<Operation>& output) {
    if (waits[at]) output.push_back(instrumentation(&run_implied_wait, 0, listing.operations[at]));
    output.push_back(listing.operations[at]);
  });
  listing.resolve_labels();
}

}  // namespace wg::engine
