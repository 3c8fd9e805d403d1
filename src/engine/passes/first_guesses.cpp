#include "engine/passes/first_guesses.h"

#include <algorithm>
#include <set>

#include "engine/ir/addresses.h"
#include "engine/ir/loops.h"
#include "engine/isa/memory_ops.h"

namespace wg::engine {
namespace {

bool is_incoming(const Operation& stack_access) { return stack_access.memory_op().variant != 0; }

/// Adds the register that the call at `call` passes at `offset` in its arguments.
void add_argument(const Listing& listing, uint32_t call, uint32_t offset, std::vector<uint32_t>& found) {
  const int64_t wanted = std::bit_cast<CallOp>(listing.operations[call].imm).arguments + offset;
  for (uint32_t at = call; at-- > 0;) {
    const Operation& op = listing.operations[at];
    if (op.is(Opcode::kCall)) return;
    if (op.is(Opcode::kStackStore) && !is_incoming(op) && op.memory_op().offset == wanted)
      return add_registers(found, listing.sources(op).first(1));
  }
}

/// A copy, or the packing of a struct's fields into one word.
bool only_moves(const Operation& op) {
  return op.is(Opcode::kCopy) ||
         (op.is(Opcode::kCompute) && op.flow.rule == Flow::Rule::kMove && !op.detail.computes && op.source_count > 1);
}

void relax(Operation& load) {
  MemoryOp op = load.memory_op();
  if (op.strong() || op.agent != Agent::kThread) return;
  op.order = Order::kRelaxed;
  op.trait = Trait::kFirstGuess;
  load.imm = std::bit_cast<uint64_t>(op);
  load.detail.effects |= effects_of(op, true);
  if (load.detail.used_bytes == UINT32_MAX) load.handler = load_handler(op);
}

}  // namespace

ComparedArguments relax_first_guesses(Listing& listing, std::span<const ComparedArguments> functions, bool debug) {
  const auto compared_by = [&](const Operation& op) {
    const bool calls = op.is(Opcode::kCall) && op.source_count == 0;
    return calls ? std::span(functions[std::bit_cast<CallOp>(op.imm).callee]) : std::span<const uint32_t>();
  };
  const auto swaps = [&](const Operation& op) { return op.is(Opcode::kCompareAndSwap) || !compared_by(op).empty(); };
  if (std::ranges::none_of(listing.operations, swaps)) return {};

  const DefUse def_use(listing);
  const LoopMap loops(listing);
  const SymbolicAddresses addresses(listing, def_use);
  const std::vector<bool> ends_loop = def_use.backward_slice(loops.exit_conditions, DefUse::kComputes);
  std::vector<uint32_t> compared;
  std::set<SymbolicAddress> retried;
  bool retries_any_word = false;
  for (uint32_t at = 0; at < listing.operations.size(); ++at) {
    const Operation& op = listing.operations[at];
    if (!swaps(op)) continue;
    for (const uint32_t offset : compared_by(op)) add_argument(listing, at, offset, compared);
    if (op.is(Opcode::kCompareAndSwap))
      add_registers(compared, listing.sources(op).subspan(1, op.memory_op().elements));
    if (!loops.inside[at]) continue;
    if (debug || op.is(Opcode::kCall)) {
      retries_any_word = true;
    } else if (op.result_count != 0 && ends_loop[listing.results(op)[0].id]) {
      retried.insert(addresses.of(op));
    }
  }

  const std::vector<bool> guesses =
      def_use.backward_slice(std::move(compared), [](const Operation& op, Reg) { return only_moves(op); });
  ComparedArguments arguments;
  for (Operation& op : listing.operations) {
    if (op.result_count == 0 || !guesses[listing.results(op)[0].id]) continue;
    if (op.is(Opcode::kLoad) && (retries_any_word || retried.contains(addresses.of(op)))) relax(op);
    if (op.is(Opcode::kStackLoad) && is_incoming(op)) arguments.push_back(op.memory_op().offset);
  }
  return arguments;
}

}  // namespace wg::engine
