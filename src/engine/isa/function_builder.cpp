#include "engine/isa/function_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/simt/addresses.h"
#include "support/error.h"
#include "support/stable_hash.h"

namespace wg::engine {

FunctionBuilder::FunctionBuilder(Linkage& linkage, const ptx::Definition& definition, const ptx::Body& body)
    : linkage_(linkage), definition_(definition), body_(body), frame_(*definition.function, body) {
  for (const ptx::Body::Register& declared : body.registers) listing_.registers.push_back(width_of(declared.type));
  listing_.labels.resize(body.labels.size());
}

Reg FunctionBuilder::reg(uint32_t index, bool half) {
  if (!half) return {index, listing_.registers[index]};
  const auto found = upper_halves_.find(index);
  return found != upper_halves_.end() ? found->second : upper_halves_[index] = temporary(Width::k64);
}

Reg FunctionBuilder::temporary(Width width) {
  listing_.registers.push_back(width);
  return {static_cast<uint32_t>(listing_.registers.size() - 1), width};
}

Reg FunctionBuilder::constant(uint64_t bits, Width width) {
  if (width != Width::k64) bits = static_cast<uint32_t>(bits);
  const auto [entry, added] = constants_.try_emplace({bits, width}, static_cast<uint32_t>(listing_.constants.size()));
  if (added) listing_.constants.push_back({bits, width});
  return {entry->second, width, true};
}

Reg FunctionBuilder::carry() {
  if (!carry_) carry_ = temporary(Width::k32);
  return *carry_;
}

bool FunctionBuilder::is_read_elsewhere(const ptx::Operand& result) const {
  if (result.kind == ptx::Operand::Kind::kRegister) return body_.registers[result.index].mentions > 1;
  return std::ranges::any_of(result.items, [&](const ptx::Operand& item) { return is_read_elsewhere(item); });
}

void FunctionBuilder::begin(const ptx::Statement& statement) {
  location_ = statement.location;
  statement_ = static_cast<uint32_t>(&statement - body_.statements.data());
}

Operation& FunctionBuilder::emit(Handler handler, Semantics semantics, const Regs& results, const Regs& sources,
                                 uint64_t imm) {
  if (results.size() > UINT8_MAX || sources.size() > UINT8_MAX) throw Unsupported("too many operands");
  const auto first = static_cast<uint32_t>(listing_.operands.size());
  listing_.operands.insert(listing_.operands.end(), results.begin(), results.end());
  listing_.operands.insert(listing_.operands.end(), sources.begin(), sources.end());
  return listing_.operations.emplace_back(
      Operation{.handler = handler,
                .imm = imm,
                .first_operand = first,
                .result_count = static_cast<uint8_t>(results.size()),
                .source_count = static_cast<uint8_t>(sources.size()),
                .flow = semantics.flow,
                .detail = {.effects = semantics.effects, .opcode = semantics.opcode},
                .location = location_,
                .statement = statement_});
}

void FunctionBuilder::emit_jump(uint32_t label) { emit(nullptr, Opcode::kJump, {}, {}).detail.target = label; }

void FunctionBuilder::emit_table(Handler handler, Reg index, std::vector<uint32_t> labels) {
  emit(handler, Opcode::kTable, {}, {index}).detail.target = static_cast<uint32_t>(listing_.tables.size());
  listing_.tables.push_back(std::move(labels));
}

FunctionBuilder::Symbol FunctionBuilder::variable_symbol(const ptx::Unit& unit, const ptx::Variable& variable) {
  if (variable.opaque) throw Unsupported("texture and surface references, which CUDA 12 removed");
  if (variable.space != ptx::Space::kGlobal && variable.space != ptx::Space::kConst &&
      variable.space != ptx::Space::kShared) {
    throw Unsupported(fmt::format("`{}` is outside any stack frame", variable.name));
  }
  return {variable.space, linkage_.address_of(unit, variable), variable.size};
}

std::optional<FunctionBuilder::Symbol> FunctionBuilder::symbol(const ptx::Operand& operand) {
  if (operand.kind == ptx::Operand::Kind::kVariable) {
    if (const auto slot = frame_.slot(operand.index)) return Symbol{ptx::Space::kLocal, 0, slot->size, slot};
    if (function().kernel && operand.index < linkage_.kernel().parameters.size()) {
      const Parameter parameter = linkage_.kernel().parameters[operand.index];
      return Symbol{ptx::Space::kParam, kParameterWindow + parameter.offset, parameter.size};
    }
    return variable_symbol(*definition_.unit, body_.variables[operand.index]);
  }
  if (operand.kind != ptx::Operand::Kind::kName) return std::nullopt;
  const ptx::Definition* definition = linkage_.linker().find(*definition_.unit, operand.name);
  if (definition == nullptr) return std::nullopt;
  if (definition->variable != nullptr) return variable_symbol(*definition->unit, *definition->variable);
  const ptx::Function& named = *definition->function;
  return Symbol{.address = address_of(named),
                .callee = named.kernel ? std::nullopt : std::optional(linkage_.index_of(named))};
}

void FunctionBuilder::expose_parameter(const Symbol& symbol) {
  if (symbol.space == ptx::Space::kParam)
    listing_.exposed_parameters.push_back(static_cast<uint32_t>(symbol.address - kParameterWindow));
}

uint64_t address_of(const ptx::Function& function) {
  const uint64_t hash = stable_hash(fmt::format("{} {}", function.line, function.name));
  return kFunctionWindow + (hash >> 28 << 4);
}

}  // namespace wg::engine
