#include "ptx/traits.h"

#include <algorithm>
#include <array>
#include <set>

#include "ptx/lexer.h"

namespace wg::ptx {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

void add_statement(Traits& traits, const Statement& statement) {
  const auto has = [&](std::string_view part) { return statement.text.find(part) != std::string_view::npos; };
  const std::string_view opcode = statement.opcode;
  const bool floating = has("f16") || has("f32") || has("f64") || has(".e4m3") || has(".e5m2");
  const bool atomic = is_among(opcode, {"atom", "red"}) || has(".reduce");
  // ptxas may fuse a multiplication that names no rounding with an addition.
  const bool fusable = opcode == "mul" && !has(".rn") && !has(".rz") && !has(".rm") && !has(".rp");
  traits.inexact |= has(".approx") || has("div.full") || (atomic && has(".tensor")) ||
                    (floating && (atomic || fusable || is_among(opcode, {"mma", "wmma", "wgmma"})));
  traits.uses_atomics |= atomic;
  traits.uses_textures |= is_among(opcode, {"tex", "tld4", "txq", "suld", "sust", "sured", "suq"});
  traits.uses_tensor_maps |= has(".tensor") || opcode == "tensormap";
  traits.unrepeatable |= opcode == "activemask";
}

bool is_unrepeatable(std::string_view name) {
  constexpr std::array kPrefixes{"%clock", "%globaltimer", "%smid", "%nsmid", "%warpid", "%gridid", "%pm"};
  return name == "malloc" || std::ranges::any_of(kPrefixes, [&](const char* each) { return name.starts_with(each); });
}

/// The symbols in an initializer.
template <class Visit>
void for_each_symbol(const Linker& linker, const Variable& variable, Visit visit) {
  for (Lexer lexer(variable.initializer, variable.line); !lexer.at(Token::Kind::kEnd); lexer.take()) {
    if (const Definition* named = lexer.at(Token::Kind::kWord) ? linker.find(lexer.peek().text) : nullptr) visit(named);
  }
}

}  // namespace

Traits traits_of(const Linker& linker, const Definition& kernel) {
  Traits traits;
  std::set<const Definition*> seen;
  std::vector<const Definition*> open{&kernel};
  const auto reach = [&](const Definition* named) {
    if (named != nullptr && seen.insert(named).second) open.push_back(named);
  };
  while (!open.empty()) {
    const Definition& next = *open.back();
    open.pop_back();
    if (next.variable != nullptr) for_each_symbol(linker, *next.variable, reach);
    if (next.function == nullptr || !next.function->body) continue;
    for (const Statement& statement : parse_body(*next.function).statements) {
      add_statement(traits, statement);
      for (const Operand& operand : statement.operands) {
        if (operand.kind != Operand::Kind::kName) continue;
        traits.unrepeatable |= is_unrepeatable(operand.name);
        reach(linker.find(*next.unit, operand.name));
      }
    }
  }
  return traits;
}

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
  bool any = false;
  for_each_symbol(linker, variable, [&](const Definition*) { any = true; });
  return any;
}

}  // namespace wg::ptx
