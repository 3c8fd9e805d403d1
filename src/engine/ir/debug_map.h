// How a decoded function maps back to its PTX. It is kept only for a debugger.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/ir/instr.h"
#include "ptx/linker.h"

namespace wg::engine {

struct DebugMap {
  /// From now on functions have one. Set it before the first kernel is decoded.
  static inline bool wanted = false;

  ptx::Definition definition;
  std::vector<ptx::Label> labels;
  std::vector<uint32_t> statements;  // for each operation, its index in the parsed body
  /// For each register of the parsed body, its row if it has one to itself. All have in an optimised function. A -G
  /// function has far too many, so there only those have that hold variables.
  std::vector<std::optional<Row>> rows;
  /// The generic address of a shared, global or constant variable, or none if the kernel has not laid it out.
  std::function<std::optional<uint64_t>(const ptx::Unit&, const ptx::Variable&)> address_of;
};

}  // namespace wg::engine
