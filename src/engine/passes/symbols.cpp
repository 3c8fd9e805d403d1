#include "engine/passes/symbols.h"

#include <fmt/core.h>

#include <unordered_set>

#include "engine/isa/function_builder.h"
#include "engine/simt/addresses.h"
#include "ptx/declaration.h"
#include "ptx/lexer.h"
#include "support/demangle.h"
#include "support/error.h"

namespace wg::engine {

Symbols::Symbols(std::vector<std::string> units, memory::AddressSpace& memory, int device)
    : linker_(std::move(units)), memory_(memory), device_(device) {}

Symbols::~Symbols() {
  for (memory::Allocation* allocation : owned_) memory_.release(*allocation, {.call = "the unloading of its module"});
}

memory::Allocation& Symbols::variable(const ptx::Unit& unit, const ptx::Variable& variable) {
  if (const auto found = variables_.find(variable.name.data()); found != variables_.end()) return *found->second;
  const memory::Kind kind = variable.managed                       ? memory::Kind::kManaged
                            : variable.space == ptx::Space::kConst ? memory::Kind::kConstant
                                                                   : memory::Kind::kVariable;
  memory::Allocation& allocation = memory_.allocate(kind, variable.size, device_, {});
  allocation.name = source_name(variable.name);
  owned_.push_back(&allocation);
  bind(variable, allocation);  // first, since an initializer may name the variable itself
  initialise(unit, variable);
  return allocation;
}

void Symbols::initialise(const ptx::Unit& unit, const ptx::Variable& declared) {
  const memory::Allocation& allocation = variable(unit, declared);
  ptx::evaluate_initializer(declared, {allocation.storage, allocation.size},
                            [&](std::string_view name) { return resolve(unit, name); });
}

void Symbols::bind(const ptx::Variable& variable, memory::Allocation& allocation) {
  variables_[variable.name.data()] = &allocation;
}

uint64_t Symbols::resolve(const ptx::Unit& unit, std::string_view name) {
  const ptx::Definition* definition = linker_.find(unit, name);
  // Virtual tables name functions that nobody defines, such as __cxa_pure_virtual. A call through them fails.
  if (definition == nullptr) return kFunctionWindow;
  if (definition->function != nullptr) return address_of(*definition->function);
  if (definition->variable->space == ptx::Space::kShared) {
    throw InputError(fmt::format("an initializer takes the address of the shared variable `{}`", name));
  }
  return variable(*definition->unit, *definition->variable).base;
}

const std::vector<const ptx::Definition*>& Symbols::address_taken() {
  if (!address_taken_) address_taken_ = find_address_taken(linker_);
  return *address_taken_;
}

std::vector<const ptx::Definition*> find_address_taken(const ptx::Linker& linker, bool kernels) {
  std::vector<const ptx::Definition*> taken;
  std::unordered_set<const ptx::Definition*> seen;
  const auto note = [&](const ptx::Unit& unit, std::string_view name) {
    const ptx::Definition* definition = linker.find(unit, name);
    const bool callable =
        definition != nullptr && definition->function != nullptr && definition->function->kernel == kernels;
    if (callable && seen.insert(definition).second) taken.push_back(definition);
  };
  for (const auto& unit : linker.units()) {
    for (const ptx::Variable& variable : unit->variables()) {
      for (ptx::Lexer lexer(variable.initializer, variable.line); !lexer.at(ptx::Token::Kind::kEnd); lexer.take()) {
        if (lexer.at(ptx::Token::Kind::kWord)) note(*unit, lexer.peek().text);
      }
    }
    for (const ptx::Function& function : unit->functions()) {
      for (const ptx::Statement& statement : ptx::parse_body(function).statements) {
        if (statement.opcode == "call") continue;
        for (const ptx::Operand& operand : statement.operands) {
          if (operand.kind == ptx::Operand::Kind::kName) note(*unit, operand.name);
        }
      }
    }
  }
  return taken;
}

std::string source_name(std::string_view symbol) {
  // nvcc appends "_$_0" to tell apart a function's variables of one name.
  const std::string plain = demangle(symbol.substr(0, symbol.find("_$_")));
  const size_t scope = plain.rfind("::");
  return scope == std::string::npos || plain.back() == '>' ? plain : plain.substr(scope + 2);
}

}  // namespace wg::engine
