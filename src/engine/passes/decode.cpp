#include "engine/passes/decode.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/isa/control_flow.h"
#include "engine/isa/families.h"
#include "engine/simt/control.h"
#include "support/error.h"

namespace wg::engine {
namespace {

/// What an unsupported statement may do anything with.
void collect_operands(FunctionBuilder& builder, std::span<const ptx::Operand> operands, Regs& registers) {
  for (const ptx::Operand& operand : operands) {
    if (operand.kind == ptx::Operand::Kind::kRegister) registers.push_back(builder.reg(operand.index));
    if (operand.kind == ptx::Operand::Kind::kVariable && builder.function().kernel &&
        operand.index < builder.function().parameters.size())
      builder.expose_parameter(builder.symbol(operand).value_or(FunctionBuilder::Symbol()));
    collect_operands(builder, operand.items, registers);
  }
}

void emit_refusal(FunctionBuilder& builder, const ptx::Statement& statement, const std::string& message) {
  Regs registers;
  collect_operands(builder, statement.operands, registers);
  // Only a matrix product has more, and no pointer is among its last operands.
  registers.resize(std::min<size_t>(registers.size(), UINT8_MAX));
  builder.emit(&run_refusal, Opcode::kUnsupported, {}, registers, reinterpret_cast<uint64_t>(&message));
}

/// A single plain operation takes the guard itself. Anything else gets a branch around it.
void apply_guard(FunctionBuilder& builder, const ptx::Statement& statement, size_t first) {
  Listing& listing = builder.listing();
  const Reg guard = builder.reg(statement.guard.value_or(0));
  Operation& only = listing.operations[first];
  const bool single = listing.operations.size() == first + 1;
  if (single && only.detail.control() == Control::kNext && !only.has(effect::kParks)) {
    only.guard = guard;
    only.detail.guarded = true;
    only.detail.guard_negated = statement.guard_negated;
    return;
  }
  Detail branch{.target = only.detail.target, .opcode = Opcode::kBranch, .guard_negated = statement.guard_negated};
  if (single && only.is(Opcode::kJump)) {
    listing.operations.pop_back();
  } else {
    branch.target = static_cast<uint32_t>(listing.labels.size());
    branch.guard_negated = !branch.guard_negated;
    listing.labels.push_back(static_cast<uint32_t>(listing.operations.size() + 1));
  }
  builder.emit(nullptr, Opcode::kBranch, {}, {guard}).detail = branch;
  std::rotate(listing.operations.begin() + static_cast<ptrdiff_t>(first), listing.operations.end() - 1,
              listing.operations.end());
}

void decode_statement(FunctionBuilder& builder, const ptx::Statement& statement, std::deque<std::string>& refusals) {
  builder.begin(statement);
  std::vector<Operation>& operations = builder.listing().operations;
  const size_t first = operations.size();
  try {
    Decoder decoder(builder, statement);
    instruction_table().decode(decoder);
  } catch (const Unsupported& refusal) {
    const std::string_view why = refusal.what();
    operations.resize(first);
    emit_refusal(builder, statement,
                 refusals.emplace_back(fmt::format("unsupported instruction `{}` (PTX line {}){}{}", statement.text,
                                                   statement.line, why.empty() ? "" : ": ", why)));
  }
  if (operations.size() == first) {
    builder.emit(nullptr, Opcode::kNop, {}, {});
  } else if (statement.guard) {
    apply_guard(builder, statement, first);
  }
}

}  // namespace

void decode(FunctionBuilder& builder, std::deque<std::string>& refusals) {
  const ptx::Body& body = builder.body();
  Listing& listing = builder.listing();
  emit_entry(builder);
  size_t label = 0;
  for (size_t i = 0; i <= body.statements.size(); ++i) {
    for (; label < body.labels.size() && body.labels[label].statement == i; ++label)
      listing.labels[label] = static_cast<uint32_t>(listing.operations.size());
    if (i < body.statements.size()) decode_statement(builder, body.statements[i], refusals);
  }
  emit_return(builder);
}

}  // namespace wg::engine
