#include "engine/ir/listing.h"

#include <utility>

namespace wg::engine {

Effects Listing::effects() const {
  Effects all;
  for (const Operation& op : operations) all |= op.detail.effects;
  return all;
}

void Listing::rewrite(FunctionRef<void(uint32_t, std::vector<Operation>&)> rewrite) {
  std::vector<Operation> output;
  output.reserve(operations.size());
  std::vector<uint32_t> moved_to(operations.size());
  for (uint32_t at = 0; at < operations.size(); ++at) {
    moved_to[at] = static_cast<uint32_t>(output.size());
    rewrite(at, output);
  }
  for (uint32_t& label : labels) label = moved_to[label];
  operations = std::move(output);
}

void Listing::resolve_labels() {
  for (Operation& op : operations) {
    if (op.detail.has_target()) op.detail.target = labels[op.detail.target];
  }
  for (auto& table : tables) {
    for (uint32_t& target : table) target = labels[target];
  }
}

Operation instrumentation(Handler handler, uint64_t imm, const Operation& beside) {
  return {.handler = handler,
          .imm = imm,
          .flow = kDefined,
          .detail = {.opcode = Opcode::kInstrumentation},
          .location = beside.location,
          .statement = beside.statement};
}

}  // namespace wg::engine
