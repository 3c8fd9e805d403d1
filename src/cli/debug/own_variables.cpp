#include "cli/debug/own_variables.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "debugger/values/expression.h"
#include "debugger/values/format.h"
#include "debugger/values/printf.h"
#include "support/trimmed.h"

namespace wg::cli {
namespace {

constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";

std::string_view name_at(std::string_view text) { return text.substr(0, text.find_first_not_of(kNameLetters)); }

bool is_the_programs(std::string_view name) {
  constexpr std::array kNumbered{"$", "$r", "$rd", "$rs", "$f", "$fd", "$p", "$param"};
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return name == "$" || name == "$lane" || name == "$warp" || name == "$launch" ||
         (stem != name && std::ranges::count(kNumbered, stem) != 0);
}

class NoProgram final : public debugger::Scope {
 public:
  explicit NoProgram(const std::string& refusal) : refusal_(refusal) {}

  debugger::Value variable(std::string_view /*name*/) override { throw InputError(refusal_); }
  const debugger::Type* type(std::string_view name) override {
    if (const debugger::Type* found = debugger::type_named(name, nullptr)) return found;
    throw InputError(refusal_);
  }
  debugger::Bytes read(uint64_t /*address*/, uint64_t /*size*/) override { throw InputError(refusal_); }
  void write(const debugger::Value& /*place*/, const debugger::Bytes& /*bytes*/) override {
    throw InputError(refusal_);
  }
  std::string describe(uint64_t /*address*/) override { return {}; }

 private:
  const std::string& refusal_;
};

}  // namespace

std::optional<OwnVariables::Assignment> OwnVariables::assignment_in(std::string_view text) {
  text = trimmed(text);
  const std::string name(name_at(text));
  if (!name.starts_with('$') || is_the_programs(name)) return std::nullopt;
  const std::string_view rest = trimmed(text.substr(name.size()));
  if (rest == "++" || rest == "--") return Assignment{name, fmt::format("{} {} 1", name, rest[0])};
  const size_t equals = rest.find('=');
  if (equals == std::string_view::npos || rest.starts_with("==")) return std::nullopt;
  const std::string_view operation = rest.substr(0, equals), value = rest.substr(equals + 1);
  if (operation.empty()) return Assignment{name, std::string(value)};
  constexpr std::array kOperations{"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"};
  if (std::ranges::count(kOperations, operation) == 0) return std::nullopt;
  return Assignment{name, fmt::format("{} {} ({})", name, operation, value)};
}

std::string OwnVariables::substituted(std::string_view text) const {
  std::string result;
  bool quoted = false;  // in printf's format
  while (!text.empty()) {
    const size_t whole = quoted ? (text[0] == '\\' ? 2 : 1) : text[0] == '\'' ? 3 : name_at(text).size();
    const std::string_view token = text.substr(0, std::max<size_t>(whole, 1));
    const auto found = values.find(token);
    result += found != values.end() ? found->second : token;
    quoted = quoted != (token == "\"");
    text.remove_prefix(token.size());
  }
  return result;
}

debugger::Reply answer_alone(const debugger::Request& request, const std::string& refusal) {
  NoProgram scope(refusal);
  if (request.verb == debugger::Verb::kPrintf) return {.lines = {debugger::format_like_printf(request.text, scope)}};
  const debugger::Value value = evaluate(debugger::parse_expression(request.text), scope);
  if (request.verb == debugger::Verb::kConstant) return {.lines = {debugger::constant_of(value, scope)}};
  if (value.address) throw InputError(refusal);
  return {.items = {{.value = format_value(value, scope, request.format), .type = value.type->name}}};
}

}  // namespace wg::cli
