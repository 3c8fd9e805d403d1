// What the debugger knows of one decoded function: where each operation stands in the source and in the scopes.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/ir/debug_map.h"
#include "engine/ir/program.h"
#include "engine/isa/frame_layout.h"
#include "ptx/debug_info.h"

namespace wg::debugger {

/// The function itself, or one copy of a function that is inlined into it.
struct Instance {
  std::string symbol;                            // mangled
  const ptx::DebugInfo::Entry* entry = nullptr;  // null without -G

  const std::string& name() const;
  /// Without its return type, template arguments and parameters.
  const std::string& bare_name() const;

 private:
  mutable std::string name_, bare_name_;
};

struct Position {
  const Instance* instance = nullptr;
  const Position* caller = nullptr;  // where the instance is inlined
  std::string_view file;
  uint32_t line = 0, column = 0;
  mutable std::optional<bool> in_library;

  /// In the toolkit's or the system's headers, or in no known file.
  bool is_library() const;
};

class FunctionMap {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  /// Made at the first call, and kept for ever. Not thread-safe.
  static FunctionMap& of(const engine::Function& function);

  explicit FunctionMap(const engine::Function& function);

  const Position& position(uint32_t operation) const { return *positions_[operation]; }
  const std::deque<Position>& all_positions() const { return distinct_; }
  /// The operations that only fetch the arguments. Nothing stops among them.
  bool in_prologue(uint32_t operation) const { return operation < prologue_; }
  uint32_t statement(uint32_t operation) const { return debug_map->statements[operation]; }
  /// The innermost scope that the debug data has there, or null.
  const ptx::DebugInfo::Entry* scope(uint32_t operation) const;
  /// The statement that a label stands before.
  std::optional<uint32_t> label(std::string_view name) const;
  /// A scope's statements.
  std::pair<uint32_t, uint32_t> extent(const ptx::DebugInfo::Entry& scope) const;

  /// Numbers the registers that have a row to themselves; kNone for the others.
  uint32_t kept_number(uint32_t reg) const { return reg < kept_numbers_.size() ? kept_numbers_[reg] : kNone; }
  uint32_t kept_count() const { return kept_count_; }
  /// The register of an operation's result.
  uint32_t result_register(const engine::Instr& instr, size_t index) const {
    return function.values[instr.rows - function.rows.data() + index];
  }

  /// What takes parsing the function again, which is put off until a variable is wanted.
  struct Details {
    explicit Details(const FunctionMap& map);

    ptx::Body body;
    engine::FrameLayout frame;
    std::unordered_multimap<uint64_t, uint32_t> registers;  // the kept ones, by their number in the debug data
    std::unordered_map<uint32_t, std::vector<uint32_t>> definitions;  // the statements that write each of them
  };
  const Details& details() const;

  const engine::Function& function;
  const std::shared_ptr<const engine::DebugMap> debug_map;
  const ptx::Unit& unit;
  const ptx::DebugInfo* const info;

  /// For the breakpoints to fill in: which of them each operation lies in.
  struct {
    uint64_t edition = 0;
    std::vector<bool> any;
    std::unordered_multimap<uint32_t, uint32_t> indices;
  } marks;

 private:
  void map_scopes();
  const Position* position_of_place(uint32_t place, std::vector<const Position*>& known);
  const Position* position_in(const ptx::DebugInfo::Entry* scope, std::string_view file, uint32_t line,
                              uint32_t column);

  const ptx::DebugInfo::Entry* entry_ = nullptr;
  std::unordered_map<std::string_view, uint32_t> labels_;
  std::vector<const ptx::DebugInfo::Entry*> scopes_;  // by statement
  std::map<std::pair<const void*, std::string_view>, Instance> instances_;
  std::map<std::tuple<const Instance*, std::string_view, uint32_t, uint32_t>, const Position*> index_;
  std::deque<Position> distinct_;
  std::vector<const Position*> positions_;
  uint32_t prologue_ = 0, kept_count_ = 0;
  std::vector<uint32_t> kept_numbers_;
  mutable std::unique_ptr<Details> details_;
};

}  // namespace wg::debugger
