// The variables that a rule's conditions and advice can use. docs/reference/explain.md lists them.
#pragma once

#include "builds/explain/digest.h"

namespace wg::builds::logs {

class Scope {
 public:
  Scope(const RuleBook& book, const Digest& digest, const Hit& hit) : book_(book), digest_(digest), hit_(hit) {}

  /// From the hit's captures, else its message, else the log's facts, else the tables. Empty if not known.
  std::string get(std::string_view name) const;

  /// Fills in each `{name}` and `{name|otherwise}`. Nothing if a name has neither a value nor an `otherwise`.
  /// In a line that starts with "$ ", values are quoted for the shell.
  std::optional<std::string> fill(std::string_view text) const;

  /// Whether each of the conditions is met.
  bool meets(std::span<const Condition> conditions) const;

 private:
  bool is_fresh_source() const;
  std::string program() const;
  std::optional<std::string> of_message(std::string_view name) const;

  const RuleBook& book_;
  const Digest& digest_;
  const Hit& hit_;
};

}  // namespace wg::builds::logs
