#include "cli/run/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <regex.h>

#include <algorithm>
#include <array>

#include "support/printable.h"
#include "support/spelling.h"

namespace wg::cli {

size_t choose(const std::string& value, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found != choices.end()) return found - choices.begin();
  const std::string near = nearest_spelling(value, choices);
  throw UsageError(fmt::format("`{}` is not one of {}{}", value, fmt::join(choices, ", "),
                               near.empty() ? "" : "; did you mean `" + near + "`?"));
}

std::string checked_regex(const std::string& pattern) {
  if (pattern.empty()) throw UsageError("the pattern is empty");
  std::string posix;
  bool in_set = false;
  for (std::string_view rest = pattern; !rest.empty();) {
    size_t length = rest[0] == '\\' ? std::min<size_t>(2, rest.size()) : 1;
    if (rest[0] == '[' || rest[0] == ']') in_set = rest[0] == '[';
    if (rest.starts_with("\\d")) {
      posix += in_set ? "0-9" : "[0-9]";
    } else if (rest.starts_with("(?:")) {
      posix += '(';
      length = 3;
    } else {
      posix += rest.substr(0, length);
    }
    rest.remove_prefix(length);
  }
  regex_t compiled;
  if (const int error = regcomp(&compiled, posix.c_str(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> cause{};
    regerror(error, &compiled, cause.data(), cause.size());
    throw UsageError(fmt::format("`{}` is not a regular expression: {}", pattern, cause.data()));
  }
  regfree(&compiled);
  return posix;
}

void add_alternative(std::string& all, const std::string& one) { all += all.empty() ? one : '|' + one; }

}  // namespace wg::cli
