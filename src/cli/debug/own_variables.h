// The user's own variables, such as $i. They outlive the program, so they are kept here, each as a constant expression
// that takes the place of its name in whatever the program is asked.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "debugger/wire/protocol.h"

namespace wg::cli {

struct OwnVariables {
  struct Assignment {
    std::string name, value;  // "$i" and "$i + (1)" for `$i += 1`
  };

  /// Empty unless `text` assigns to a name that could be the user's own. Registers such as $r5 are not.
  static std::optional<Assignment> assignment_in(std::string_view text);

  std::string substituted(std::string_view text) const;

  std::map<std::string, std::string, std::less<>> values;
};

/// Answers kEvaluate, kConstant or kPrintf with no program. Throws InputError with `refusal` if it would take one.
debugger::Reply answer_alone(const debugger::Request& request, const std::string& refusal);

}  // namespace wg::cli
