#include "engine/passes/first_guesses.h"

#include "engine/ir/def_use.h"
#include "engine/isa/memory_ops.h"

namespace wg::engine {
namespace {

bool is_incoming(const Operation& stack_access) { return stack_access.memory_op().variant != 0; }

/// Adds the register that the call at `call` passes at `offset` in its arguments.
void add_argument(const Listing& listing, uint32_t call, uint32_t offset, Regs& found) {
  const int64_t wanted = std::bit_cast<CallOp>(listing.operations[call].imm).arguments + offset;
  for (uint32_t at = call; at-- > 0 && !listing.operations[at].is(Opcode::kCall);) {
    const Operation& op = listing.operations[at];
    if (op.is(Opcode::kStackStore) && !is_incoming(op) && op.memory_op().offset == wanted)
      return found.push_back(listing.sources(op)[0]);
  }
}

std::vector<uint32_t> compared_registers(const Listing& listing, std::span<const ComparedArguments> functions) {
  Regs compared;
  for (uint32_t at = 0; at < listing.operations.size(); ++at) {
    const Operation& op = listing.operations[at];
    if (op.is(Opcode::kCompareAndSwap)) compared.push_back(listing.sources(op)[1]);
    if (!op.is(Opcode::kCall) || op.source_count != 0) continue;
    for (const uint32_t offset : functions[std::bit_cast<CallOp>(op.imm).callee])
      add_argument(listing, at, offset, compared);
  }
  std::vector<uint32_t> registers;
  for (const Reg reg : compared) {
    if (!reg.constant) registers.push_back(reg.id);
  }
  return registers;
}

void relax(Operation& load) {
  MemoryOp op = load.memory_op();
  if (op.strong() || op.agent != Agent::kThread) return;
  op.order = Order::kRelaxed;
  load.imm = std::bit_cast<uint64_t>(op);
  load.flow = info_of(Opcode::kLoad).flow;
  load.detail.effects |= effects_of(op, true);
  if (load.detail.used_bytes == UINT32_MAX) load.handler = load_handler(op);
}

}  // namespace

ComparedArguments relax_first_guesses(Listing& listing, std::span<const ComparedArguments> functions) {
  std::vector<uint32_t> compared = compared_registers(listing, functions);
  if (compared.empty()) return {};
  const std::vector<bool> guesses = DefUse(listing).backward_slice(
      std::move(compared), [](const Operation& op, Reg) { return op.is(Opcode::kCopy); });
  ComparedArguments arguments;
  for (Operation& op : listing.operations) {
    if (op.result_count != 1 || !guesses[listing.results(op)[0].id]) continue;
    if (op.is(Opcode::kLoad)) relax(op);
    if (op.is(Opcode::kStackLoad) && is_incoming(op)) arguments.push_back(op.memory_op().offset);
  }
  return arguments;
}

}  // namespace wg::engine
