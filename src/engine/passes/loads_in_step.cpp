#include "engine/passes/loads_in_step.h"

#include "engine/simt/barrier.h"

namespace wg::engine {

void find_loads_in_step(Function& function) {
  std::vector<bool> is_target(function.details.size() + 1);
  for (const Detail& op : function.details) {
    if (op.opcode == Opcode::kTable) return;
    if (op.has_target()) is_target[op.target] = true;
  }
  bool together = false;
  for (size_t at = 0; at < function.details.size(); ++at) {
    Detail& op = function.details[at];
    const bool may_part =
        op.control() != Control::kNext || op.opcode == Opcode::kCall || op.effects.has(effect::kParks);
    together = op.opcode == Opcode::kBarrier ? function.code[at].as<BarrierOp>().aligned
                                             : together && !is_target[at] && !may_part;
    op.in_step = together && op.opcode == Opcode::kLoad;
  }
}

}  // namespace wg::engine
