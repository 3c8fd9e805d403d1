// The variables of one frame of one thread.
//
// With -G they come from the debug data. Without, there are only the kernel's parameters, the registers, and the
// variables in memory that the PTX names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "debugger/live/threads.h"
#include "debugger/values/value.h"

namespace wg::debugger {

class FrameVariables {
 public:
  using Named = std::pair<std::string, Value>;

  FrameVariables(const Threads& threads, const LiveThread& thread, const Level& level, Scope& scope);

  /// Throws InputError if the name is ambiguous.
  std::optional<Value> find(std::string_view name) const;
  std::vector<Named> arguments() const;
  /// Those of the innermost scope first.
  std::vector<Named> locals() const;
  /// Those that have been written, as `$r1`.
  std::vector<Named> registers() const;
  /// Where the function leaves its result for its caller; none if that is not known.
  std::optional<Value> result() const;

 private:
  using Entry = ptx::DebugInfo::Entry;

  // In variables.cpp.
  std::vector<const Entry*> visible() const;
  std::optional<Value> find_member_of_this(std::string_view name) const;
  std::optional<Value> find_global(std::string_view name) const;
  std::vector<Named> kernel_parameters() const;
  std::vector<Named> memory_symbols() const;

  // In locations.cpp.
  Value value_of(const Entry& variable) const;
  Value described_value(const Entry& variable) const;
  Value value_from_list(const Type* type, const std::vector<ptx::DebugInfo::Location>& list) const;
  Value value_at(const Type* type, std::span<const uint8_t> expression) const;
  std::optional<uint64_t> address_of(std::string_view symbol, uint64_t offset) const;
  std::optional<uint64_t> address_of(uint32_t variable, uint64_t offset) const;
  std::optional<uint64_t> address_of(const ptx::Unit& unit, const ptx::Variable& variable) const;
  std::vector<uint32_t> registers_coded(uint64_t code) const;
  std::optional<uint32_t> register_in(std::span<const uint8_t> expression) const;
  Value register_value(const Type* type, uint32_t reg) const;
  uint64_t written_at(uint32_t reg) const;
  bool is_straight(uint32_t from, uint32_t to) const;

  const Threads& threads_;
  const LiveThread& thread_;
  const Level& level_;
  const FunctionMap& map_;
  Scope& scope_;
};

}  // namespace wg::debugger
