// Every register starts as needed by no thread. Each use then takes away the bits of the threads that it matters in,
// from the stores back to the loads, until nothing changes.
#include "engine/passes/spare_loads.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "engine/ir/addresses.h"
#include "engine/ir/flow_graph.h"
#include "engine/passes/thread_conditions.h"

namespace wg::engine {
namespace {

constexpr uint16_t kEveryThreadBit = ThreadConditions::kThreads - 1;
constexpr size_t kLongestChoice = 512;  // in operations

bool is_plain_global_load(const Operation& op) {
  if (!op.is(Opcode::kLoad)) return false;
  const MemoryOp load = op.memory_op();
  return load.space == ptx::Space::kGlobal && !load.strong() && load.trait == Trait::kNone &&
         load.agent == Agent::kThread;
}

/// A wgmma's read of an operand from shared memory, for one warp.
bool is_matrix_fetch(const Operation& op) {
  return op.is(Opcode::kOtherAccess) && op.has(effect::kAsynchronous) && op.result_count != 0;
}

class SpareLoads {
 public:
  explicit SpareLoads(Listing& listing)
      : listing_(listing),
        def_use_(listing),
        blocks_(find_blocks(listing)),
        conditions_(listing, def_use_, blocks_),
        skipped_(listing.operations.size()),
        idle_(listing.registers.size() + listing.operands.size(), kEveryThreadBit) {}

  void mark() {
    if (!find_skipped()) return;
    const SymbolicAddresses values(listing_, def_use_);
    find_values();
    for (bool changed = true; changed;) {
      changed = false;
      for (size_t at = listing_.operations.size(); at-- > 0;) changed |= use_sources(at, values);
    }
    for (Operation& op : listing_.operations) {
      if (is_matrix_fetch(op)) op.detail.idle_bits = idle_for_results(op) & ~(kWarpSize - 1);
      if (!is_plain_global_load(op)) continue;
      op.detail.idle_bits = idle_for_results(op);
      if (op.detail.idle_bits != 0) op.set_trait(Trait::kSpare);
    }
  }

 private:
  /// Returns whether any threads are known to skip a store.
  bool find_skipped() {
    std::vector<uint16_t> absent(blocks_.size(), kEveryThreadBit);
    for (bool changed = true; changed;) {
      changed = false;
      for (size_t index = 0; index < blocks_.size(); ++index) {
        const BasicBlock& block = blocks_[index];
        uint16_t bits = block.first == 0 || block.predecessors.empty() ? 0 : kEveryThreadBit;
        for (const uint32_t from : block.predecessors) bits &= absent[from] | excluded_by_edge(blocks_[from], block);
        changed |= std::exchange(absent[index], bits) != bits;
      }
    }
    bool any = false;
    for (size_t index = 0; index < blocks_.size(); ++index) {
      for (uint32_t at = blocks_[index].first; at < blocks_[index].end; ++at) {
        const Operation& op = listing_.operations[at];
        const bool writes = info_of(op.detail.opcode).writes_through != 0;
        skipped_[at] = absent[index];
        any |= writes && (absent[index] | excluded_by_guard(op)) != 0;
      }
    }
    return any;
  }

  uint16_t excluded_by_edge(const BasicBlock& from, const BasicBlock& to) {
    const Operation& last = listing_.operations[from.end - 1];
    if (!last.is(Opcode::kBranch) || last.detail.target == from.end) return 0;
    const bool taken = last.detail.target == to.first;
    return conditions_.excluded_bits(listing_.sources(last)[0], taken != last.detail.guard_negated);
  }

  /// Compilers reuse registers. So a source that its own block has written stands for that one result, and any other
  /// for all the results in its register. The registers are numbered first, and then the results.
  void find_values() {
    value_at_.resize(listing_.operands.size());
    std::unordered_map<uint32_t, uint32_t> written;
    for (const BasicBlock& block : blocks_) {
      written = {};
      for (uint32_t at = block.first; at < block.end; ++at) {
        const Operation& op = listing_.operations[at];
        for (uint32_t slot = op.first_operand + op.result_count + op.source_count; slot-- > op.first_operand;) {
          const uint32_t reg = listing_.operands[slot].id;
          if (slot >= op.first_operand + op.result_count) {
            value_at_[slot] = written.contains(reg) ? written[reg] : reg;
          } else {
            value_at_[slot] = static_cast<uint32_t>(listing_.registers.size()) + slot;
            written[reg] = op.detail.guarded ? reg : value_at_[slot];
          }
        }
      }
    }
  }

  uint16_t excluded_by_guard(const Operation& op) {
    return op.detail.guarded ? conditions_.excluded_bits(op.guard, !op.detail.guard_negated) : 0;
  }

  uint16_t idle_for_results(const Operation& op) const {
    uint16_t bits = kEveryThreadBit;
    for (uint32_t slot = op.first_operand; slot < op.first_operand + op.result_count; ++slot)
      bits &= idle_[listing_.operands[slot].id] & idle_[value_at_[slot]];
    return bits;
  }

  /// The bits in which a lane may differ from those that a collective reads for it.
  uint32_t crossed_bits(const Operation& collective, const SymbolicAddresses& values) const {
    if (!collective.is(Opcode::kButterfly)) return kWarpSize - 1;
    const SymbolicAddress bits = values.value_of(listing_.sources(collective)[1]);
    return (bits.base == 0 ? bits.offset : UINT32_MAX) % kWarpSize;
  }

  static bool only_computes(const Operation& op) {
    return is_lanewise(op.detail.opcode) || op.is(Opcode::kLoadParameter) || op.is(Opcode::kThreadIndex) ||
           op.is(Opcode::kBlockValue) || (op.is(Opcode::kLoad) && !op.memory_op().strong());
  }

  /// Whether it only computes values that nothing uses from operation `end` on.
  bool is_private(size_t at, size_t end) const {
    const Operation& op = listing_.operations[at];
    return only_computes(op) && !op.detail.guarded && std::ranges::all_of(listing_.results(op), [&](Reg reg) {
             return def_use_.definitions(reg.id).size() == 1 &&
                    std::ranges::all_of(def_use_.uses(reg.id), [&](uint32_t use) { return use > at && use < end; });
           });
  }

  /// The bits of the threads in which it does not matter whether the operation runs, leaving its guard aside.
  uint16_t idle_for(size_t at, const SymbolicAddresses& values) const {
    const Operation& op = listing_.operations[at];
    if (only_computes(op)) return skipped_[at] | idle_for_results(op);
    const bool exchanges = op.is(Opcode::kCollective) || op.is(Opcode::kShuffle) || op.is(Opcode::kButterfly) ||
                           op.is(Opcode::kMatrixProduct);
    return skipped_[at] | (exchanges ? idle_for_results(op) & ~crossed_bits(op, values) : 0);
  }

  /// The same for the choice that a short forward branch makes, as a mathematical function does for special values.
  uint16_t idle_for_choice(size_t branch, const SymbolicAddresses& values) {
    uint16_t bits = kEveryThreadBit;
    size_t end = listing_.operations[branch].detail.target;
    if (end <= branch) return 0;
    for (size_t at = branch + 1; at < end && bits != 0; ++at) {
      const Operation& op = listing_.operations[at];
      if (end - branch > kLongestChoice || (op.detail.has_target() && op.detail.target <= at)) return 0;
      if (op.detail.has_target()) end = std::max<size_t>(end, op.detail.target);
      if (!op.detail.has_target() && !is_private(at, end)) bits &= idle_for(at, values) | excluded_by_guard(op);
    }
    return bits;
  }

  bool use_sources(size_t at, const SymbolicAddresses& values) {
    const Operation& op = listing_.operations[at];
    uint16_t bits = idle_for(at, values) | (op.is(Opcode::kBranch) ? idle_for_choice(at, values) : 0);
    bool changed = op.detail.guarded && use(op.guard.id, bits);
    bits |= excluded_by_guard(op);
    // One false source settles a conjunction, whatever the other is.
    if (op.flow.rule == Flow::Rule::kAnd && listing_.results(op)[0].width == Width::kPred)
      bits |= conditions_.excluded_bits(listing_.results(op)[0], true);
    const uint32_t first = op.first_operand + op.result_count;
    for (uint32_t slot = first; slot < first + op.source_count; ++slot)
      changed |= !listing_.operands[slot].constant && use(value_at_[slot], bits);
    return changed;
  }

  bool use(uint32_t value, uint16_t idle_bits) {
    if ((idle_[value] & ~idle_bits) == 0) return false;
    idle_[value] &= idle_bits;
    return true;
  }

  Listing& listing_;
  const DefUse def_use_;
  const std::vector<BasicBlock> blocks_;
  ThreadConditions conditions_;
  std::vector<uint16_t> skipped_;   // for each operation: the bits of the threads that never come to it
  std::vector<uint32_t> value_at_;  // for each operand
  std::vector<uint16_t> idle_;      // for each value
};

}  // namespace

void find_spare_loads(Listing& listing) {
  const auto may_be_spare = [](const Operation& op) { return is_plain_global_load(op) || is_matrix_fetch(op); };
  if (std::ranges::any_of(listing.operations, may_be_spare)) SpareLoads(listing).mark();
}

}  // namespace wg::engine
