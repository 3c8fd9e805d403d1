#include "engine/passes/shared_phases.h"

#include <utility>

#include "engine/simt/barrier.h"

namespace wg::engine {
namespace {

bool waits_for_whole_block(const Instr& barrier) {
  const auto op = barrier.as<BarrierOp>();
  return !op.counted && op.mode != BarrierOp::Mode::kArrive && op.mode < BarrierOp::Mode::kClusterArrive;
}

uint8_t own_uses(const Function& function, uint32_t at) {
  const Opcode opcode = function.details[at].opcode;
  if (opcode >= Opcode::kLoad && opcode <= Opcode::kCompareAndSwap) {
    const auto op = function.code[at].as<MemoryOp>();
    if (op.space != ptx::Space::kShared && op.space != ptx::Space::kGeneric) return 0;
    if (op.use == Use::kRead) return phase_use::kReads;
    return op.use == Use::kAtomic && !op.rounds ? phase_use::kAtomics : phase_use::kAnything;
  }
  if (opcode == Opcode::kStackLoad || opcode == Opcode::kStackStore) return 0;
  const bool returns = opcode == Opcode::kLeave && function.index != 0;
  const bool is_opaque = function.details[at].effects.has(effect::kMemory) || opcode == Opcode::kTable;
  return returns || is_opaque || opcode == Opcode::kBarrier ? phase_use::kAnything : 0;
}

}  // namespace

void find_shared_phases(Function& function) {
  std::vector<Detail>& details = function.details;
  std::vector<uint8_t> ahead(details.size() + 1);  // from each operation on
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto at = static_cast<uint32_t>(details.size()); at-- > 0;) {
      Detail& op = details[at];
      if (op.opcode == Opcode::kBarrier && waits_for_whole_block(function.code[at])) {
        op.phase_uses = ahead[at + 1];
        continue;
      }
      uint8_t uses = own_uses(function, at);
      if (op.control() == Control::kNext || op.control() == Control::kBranch) uses |= ahead[at + 1];
      if (op.has_target()) uses |= ahead[op.target];
      changed |= std::exchange(ahead[at], uses) != uses;
    }
  }
}

}  // namespace wg::engine
