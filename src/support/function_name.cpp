#include "support/function_name.h"

#include <algorithm>

namespace wg {
namespace {

constexpr std::string_view kAnonymous = "(anonymous namespace)::", kOperator = "operator";

}  // namespace

std::string bare_function_name(std::string_view function) {
  std::string name;
  int depth = 0;
  bool had_parameters = false;
  for (size_t at = 0; at < function.size(); ++at) {
    const std::string_view rest = function.substr(at);
    if (rest.starts_with(kAnonymous)) {
      at += kAnonymous.size() - 1;
    } else if (depth == 0 && rest.starts_with(kOperator) && (name.empty() || name.ends_with(':'))) {
      const size_t parameters = rest.find('(', kOperator.size() + 1);
      return name.append(rest.substr(0, parameters));
    } else if (rest[0] == '<' || rest[0] == '(' || rest[0] == '[') {
      ++depth;
    } else if (rest[0] == '>' || rest[0] == ')' || rest[0] == ']') {
      had_parameters = --depth == 0 && rest[0] == ')';
    } else if (depth == 0 && rest[0] == ' ') {
      // A qualifier follows parameters; anywhere else, what came before was the return type.
      if (had_parameters) {
        at += std::min(rest.find(':'), rest.size()) - 1;
      } else {
        name.clear();
      }
    } else if (depth == 0) {
      name += rest[0];
    }
  }
  return name;
}

std::string_view without_return_type(std::string_view function) {
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < function.size(); ++at) {
    const std::string_view rest = function.substr(at);
    if (depth == 0 && (rest.starts_with(kOperator) || (rest[0] == '(' && !rest.starts_with(kAnonymous)))) break;
    if (rest[0] == '<' || rest[0] == '(') ++depth;
    if (rest[0] == '>' || rest[0] == ')') --depth;
    if (depth == 0 && rest[0] == ' ') start = at + 1;
  }
  return function.substr(start);
}

std::vector<std::string_view> parameter_types(std::string_view name) {
  std::vector<std::string_view> types;
  if (!name.ends_with(')')) return types;
  size_t end = name.size() - 1;
  for (size_t at = end, depth = 0; at-- > 0;) {
    const char letter = name[at];
    if (depth == 0 && (letter == ',' || letter == '(')) {
      const size_t first = at + (letter == ',' ? 2 : 1);
      if (first < end) types.insert(types.begin(), name.substr(first, end - first));
      if (letter == '(') break;
      end = at;
    } else if (std::string_view(")>]}").find(letter) != std::string_view::npos) {
      ++depth;
    } else if (depth != 0 && std::string_view("(<[{").find(letter) != std::string_view::npos) {
      --depth;
    }
  }
  return types;
}

std::string without_generated_namespaces(std::string_view function) {
  std::string name;
  while (!function.empty()) {
    const std::string_view word = function.substr(0, function.find_first_of(":(<> "));
    const bool versioned =
        (word.starts_with("THRUST_") || word.starts_with("CUB_")) && word.find("_SM_") != std::string_view::npos;
    if ((versioned || word.starts_with("_INTERNAL_")) && function.substr(word.size()).starts_with("::")) {
      function.remove_prefix(word.size() + 2);
    } else {
      name += function.substr(0, word.size() + 1);
      function.remove_prefix(std::min(word.size() + 1, function.size()));
    }
  }
  return name;
}

}  // namespace wg
