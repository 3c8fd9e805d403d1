// Which accesses of a function name the same place.
//
// Registers are numbered so that two with the same computation get the same number (Alpern, Wegman and Zadeck,
// "Detecting Equality of Variables in Programs", 1988). Copies and added constants are seen through.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "engine/ir/def_use.h"

namespace wg::engine {

struct SymbolicAddress {
  uint32_t base = 0;  // 0: the address is a constant
  uint64_t offset = 0;

  auto operator<=>(const SymbolicAddress&) const = default;
};

/// For an ordered listing. Different results say only that no proof was found.
class SymbolicAddresses {
 public:
  SymbolicAddresses(const Listing& listing, const DefUse& def_use);

  /// Of a load, a store or an atomic.
  SymbolicAddress of(const Operation& access) const;
  /// Whether all threads of a block have the same address there, whatever the parameters are.
  bool is_fixed(const Operation& access) const;
  SymbolicAddress value_of(Reg reg) const;

 private:
  const Listing& listing_;
  std::vector<SymbolicAddress> values_;
  std::vector<bool> fixed_;
};

}  // namespace wg::engine
