#include "cli/run/reasons.h"

#include <fmt/core.h>

#include <utility>

#include "support/printable.h"

namespace wg::cli {
namespace {

/// The reason, and the name with its backquotes.
std::pair<std::string, std::string> reason_and_name(const std::string& line) {
  const size_t open = line.find('`'), close = line.find('`', open + 1);
  if (close == std::string::npos) return {line, ""};
  return {line.substr(0, open + 1) + line.substr(close), line.substr(open, close + 1 - open)};
}

}  // namespace

bool Reasons::admit(const std::string& line) {
  const auto [reason, name] = reason_and_name(line);
  Names& names = names_.try_emplace(reason, Names{.first = name}).first->second;
  if (name != names.first) names.others.insert(name);
  return name == names.first;
}

std::string Reasons::in_full(const std::string& line) const {
  const auto found = names_.find(reason_and_name(line).first);
  if (found == names_.end() || found->second.others.empty()) return line;
  const std::set<std::string>& others = found->second.others;
  return fmt::format("{}; the same goes for {}{}", line, *others.begin(),
                     others.size() > 1 ? " and " + counted(others.size() - 1, "other") : "");
}

}  // namespace wg::cli
