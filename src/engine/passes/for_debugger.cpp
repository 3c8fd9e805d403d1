#include "engine/passes/for_debugger.h"

#include "engine/simt/addresses.h"
#include "ptx/debug_info.h"

namespace wg::engine {

std::vector<uint32_t> registers_to_keep(const ptx::Unit& unit, const ptx::Body& body) {
  const ptx::DebugInfo* info = unit.debug_info();
  const ptx::DebugInfo::Entry* function = info != nullptr ? info->function_of(body.labels) : nullptr;
  const auto codes = function != nullptr ? info->variable_registers(*function) : std::unordered_set<uint64_t>();
  std::vector<uint32_t> kept;
  for (uint32_t index = 0; index < body.registers.size(); ++index) {
    if (!unit.debug() || codes.contains(ptx::dwarf::register_code(body.registers[index].full_name())))
      kept.push_back(index);
  }
  return kept;
}

std::shared_ptr<const DebugMap> map_for_debugger(Symbols& symbols, const KernelLayout& layout, uint32_t function,
                                                 const Listing& listing, const RegisterRows& rows) {
  const ptx::Definition& definition = *layout.functions()[function].definition;
  const ptx::Body& body = layout.functions()[function].body;
  auto debug_map = std::make_shared<DebugMap>(DebugMap{.definition = definition, .labels = body.labels});
  for (const Operation& operation : listing.operations) debug_map->statements.push_back(operation.statement);
  debug_map->rows.resize(body.registers.size());
  for (const uint32_t index : listing.kept)
    debug_map->rows[index] = Row(rows.offsets[index], listing.registers[index], false);
  debug_map->address_of = [&symbols, shared = layout.shared_addresses()](
                              const ptx::Unit& unit, const ptx::Variable& variable) -> std::optional<uint64_t> {
    if (variable.space != ptx::Space::kShared) return symbols.locked_variable(unit, variable).base;
    const auto found = shared->find(variable.name.data());
    return found != shared->end() ? std::optional(kSharedWindow + found->second) : std::nullopt;
  };
  return debug_map;
}

}  // namespace wg::engine
