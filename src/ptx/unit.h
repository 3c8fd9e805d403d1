#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/syntax.h"
#include "support/arch.h"

namespace wg::ptx {

class DebugInfo;
class Lexer;

/// One PTX file. Only its top level is parsed up front; `parse_body` does the rest, a function at a time.
class Unit {
 public:
  /// Throws InputError, or Unsupported for 32-bit PTX.
  explicit Unit(std::string text);
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;

  const std::string& text() const { return text_; }
  Arch target() const { return target_; }
  /// Whether it was built with -G.
  bool debug() const { return debug_; }

  const std::vector<Function>& functions() const { return functions_; }
  const std::vector<Variable>& variables() const { return variables_; }
  /// Pairs of an alias and the function that it names.
  const std::vector<std::pair<std::string_view, std::string_view>>& aliases() const { return aliases_; }

  /// The path in a .file directive; empty if there is none.
  std::string_view file(uint32_t number) const;
  /// The string at a label of the .debug_str section; empty if there is none. Not thread-safe.
  std::string debug_string(std::string_view label, uint32_t offset) const;
  /// Read at the first call, which is not thread-safe. Null without -G, and if it is damaged.
  const DebugInfo* debug_info() const;
  /// Why it is damaged.
  const std::string& debug_info_fault() const { return debug_info_fault_; }

 private:
  void parse_directive(Lexer& lexer);
  void parse_target(Lexer& lexer);
  void parse_definition(Lexer& lexer);
  void index_debug_strings() const;

  std::string text_;
  Arch target_;
  bool debug_ = false;
  std::vector<Function> functions_;
  std::vector<Variable> variables_;
  std::vector<std::pair<std::string_view, std::string_view>> aliases_;
  std::unordered_map<uint32_t, std::string> files_;
  mutable std::vector<std::pair<std::string_view, std::string_view>> unread_sections_;  // names and texts
  mutable std::shared_ptr<const DebugInfo> debug_info_;
  mutable std::string debug_info_fault_;
  mutable std::vector<std::string_view> unindexed_strings_;
  mutable std::unordered_map<std::string_view, std::string_view> string_labels_;  // to the text that follows each
};

/// Throws InputError.
Body parse_body(const Function& function);

}  // namespace wg::ptx
