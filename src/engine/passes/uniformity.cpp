#include "engine/passes/uniformity.h"

#include "engine/ir/affine.h"
#include "engine/isa/memory_ops.h"

namespace wg::engine {

void find_uniform(Listing& listing) {
  const auto is_plain_load = [](const Operation& op) {
    return op.is(Opcode::kLoad) && op.handler == load_handler(op.memory_op()) &&
           uniform_load_handler(op.memory_op()) != nullptr;
  };
  const std::vector<std::optional<Affine>> forms = find_affine(listing);
  for (Operation& op : listing.operations) {
    if (op.is(Opcode::kBranch) || op.is(Opcode::kTable)) {
      const Reg condition = listing.sources(op)[0];
      op.detail.uniform = condition.constant || (forms[condition.id] && forms[condition.id]->uniform());
    }
    if (!is_plain_load(op)) continue;
    // A warp mostly lies in one row of its block. The handler tests that it does.
    const Reg address = listing.sources(op)[0];
    if (address.constant || (forms[address.id] && forms[address.id]->strides[0] == 0))
      op.handler = uniform_load_handler(op.memory_op());
  }
}

}  // namespace wg::engine
