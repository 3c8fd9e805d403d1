// Every register starts as needed by no thread. Each use then takes away the bits of the threads that it matters in,
// from the stores back to the loads, until nothing changes.
#include "engine/passes/spare_loads.h"

#include <algorithm>

#include "engine/ir/addresses.h"
#include "engine/ir/flow_graph.h"
#include "engine/passes/thread_conditions.h"

namespace wg::engine {
namespace {

constexpr uint16_t kEveryThreadBit = ThreadConditions::kThreads - 1;

bool is_plain_global_load(const Operation& op) {
  if (!op.is(Opcode::kLoad)) return false;
  const MemoryOp load = op.memory_op();
  return load.space == ptx::Space::kGlobal && !load.strong() && load.trait == Trait::kNone &&
         load.agent == Agent::kThread;
}

class SpareLoads {
 public:
  explicit SpareLoads(Listing& listing)
      : listing_(listing),
        def_use_(listing),
        conditions_(listing, def_use_),
        skipped_(listing.operations.size()),
        idle_(listing.registers.size(), kEveryThreadBit) {}

  void mark() {
    if (!find_skipped()) return;
    const SymbolicAddresses values(listing_, def_use_);
    for (bool changed = true; changed;) {
      changed = false;
      for (size_t at = listing_.operations.size(); at-- > 0;) changed |= use_sources(at, values);
    }
    for (Operation& op : listing_.operations) {
      if (!is_plain_global_load(op)) continue;
      op.detail.idle_bits = idle_for_results(op);
      if (op.detail.idle_bits != 0) op.set_trait(Trait::kSpare);
    }
  }

 private:
  /// Returns whether any threads are known to skip a store.
  bool find_skipped() {
    const std::vector<BasicBlock> blocks = find_blocks(listing_);
    bool any = false;
    for (const BasicBlock& block : blocks) {
      uint16_t bits = 0;
      if (block.first != 0 && block.predecessors.size() == 1) {
        const uint32_t from = blocks[block.predecessors[0]].end - 1;
        const Operation& last = listing_.operations[from];
        bits = skipped_[from];
        const bool taken = last.detail.target == block.first;
        if (last.is(Opcode::kBranch))
          bits |= conditions_.excluded_bits(listing_.sources(last)[0], taken != last.detail.guard_negated);
      }
      for (uint32_t at = block.first; at < block.end; ++at) {
        const Operation& op = listing_.operations[at];
        const bool writes = info_of(op.detail.opcode).writes_through != 0;
        skipped_[at] = bits;
        any |= writes && (bits | excluded_by_guard(op)) != 0;
      }
    }
    return any;
  }

  uint16_t excluded_by_guard(const Operation& op) {
    return op.detail.guarded ? conditions_.excluded_bits(op.guard, !op.detail.guard_negated) : 0;
  }

  uint16_t idle_for_results(const Operation& op) const {
    uint16_t bits = kEveryThreadBit;
    for (const Reg result : listing_.results(op)) bits &= idle_[result.id];
    return bits;
  }

  /// The bits in which a lane may differ from the one that a shuffle reads.
  uint32_t crossed_bits(const Operation& shuffle, const SymbolicAddresses& values) const {
    const SymbolicAddress bits = values.value_of(listing_.sources(shuffle)[1]);
    return (shuffle.is(Opcode::kButterfly) && bits.base == 0 ? bits.offset : UINT32_MAX) % kWarpSize;
  }

  bool use_sources(size_t at, const SymbolicAddresses& values) {
    const Operation& op = listing_.operations[at];
    uint16_t bits = skipped_[at];
    if (is_lanewise(op.detail.opcode) || (op.is(Opcode::kLoad) && !op.memory_op().strong()))
      bits |= idle_for_results(op);
    if (op.is(Opcode::kShuffle) || op.is(Opcode::kButterfly)) bits |= idle_for_results(op) & ~crossed_bits(op, values);
    bool changed = op.detail.guarded && use(op.guard, bits);
    bits |= excluded_by_guard(op);
    // One false source settles a conjunction, whatever the other is.
    if (op.flow.rule == Flow::Rule::kAnd && listing_.results(op)[0].width == Width::kPred)
      bits |= conditions_.excluded_bits(listing_.results(op)[0], true);
    for (const Reg source : listing_.sources(op)) changed |= use(source, bits);
    return changed;
  }

  bool use(Reg reg, uint16_t idle_bits) {
    if (reg.constant || (idle_[reg.id] & ~idle_bits) == 0) return false;
    idle_[reg.id] &= idle_bits;
    return true;
  }

  Listing& listing_;
  const DefUse def_use_;
  ThreadConditions conditions_;
  std::vector<uint16_t> skipped_;  // for each operation: the bits of the threads that never come to it
  std::vector<uint16_t> idle_;     // for each register
};

}  // namespace

void find_spare_loads(Listing& listing) {
  if (std::ranges::any_of(listing.operations, is_plain_global_load)) SpareLoads(listing).mark();
}

}  // namespace wg::engine
