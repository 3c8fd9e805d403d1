#include "ptx/host_variables.h"

#include "ptx/lexer.h"

namespace wg::ptx {

std::vector<const Variable*> host_variables(const Linker& linker) {
  std::vector<const Variable*> variables;
  for (const auto& unit : linker.units()) {
    for (const Variable& variable : unit->variables()) {
      const Definition* chosen = linker.find(variable.name);
      const bool has_bytes = (variable.space == Space::kGlobal || variable.space == Space::kConst) && !variable.opaque;
      // Each unit has its own string literals, all with the same few names.
      const bool is_literal = variable.name.starts_with("$") || variable.name.starts_with("__unnamed_");
      if (has_bytes && !is_literal && variable.size != 0 && chosen != nullptr && chosen->variable == &variable)
        variables.push_back(&variable);
    }
  }
  return variables;
}

bool starts_with_addresses(const Linker& linker, const Variable& variable) {
  for (Lexer lexer(variable.initializer, variable.line); !lexer.at(Token::Kind::kEnd); lexer.take()) {
    if (lexer.at(Token::Kind::kWord) && linker.find(lexer.peek().text) != nullptr) return true;
  }
  return false;
}

}  // namespace wg::ptx
