// Which operations write and read each register. It takes no account of the order in which they run.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/ir/listing.h"

namespace wg::engine {

/// Appends those of `regs` that are no constants.
inline void add_registers(std::vector<uint32_t>& ids, std::span<const Reg> regs) {
  for (const Reg reg : regs) {
    if (!reg.constant) ids.push_back(reg.id);
  }
}

/// For either form of a listing. It is good until operations are added or removed.
class DefUse {
 public:
  explicit DefUse(const Listing& listing);

  /// In ascending order. An operation that names a register twice stands twice. A guard is a use.
  std::span<const uint32_t> definitions(uint32_t reg) const { return range(2 * size_t{reg}); }
  std::span<const uint32_t> uses(uint32_t reg) const { return range(2 * size_t{reg} + 1); }

  /// A filter for values that pass from register to register, and not through memory.
  static constexpr auto kComputes = [](const Operation& op, Reg /*reg*/) { return !op.has(effect::kMemory); };

  using Filter = FunctionRef<bool(const Operation&, Reg)>;
  /// For each register: whether it is among `seeds`, or is computed from one. A result counts only if `follows` it.
  std::vector<bool> forward_slice(std::vector<uint32_t> seeds, Filter follows) const;
  /// The same towards the sources that `seeds` are computed from.
  std::vector<bool> backward_slice(std::vector<uint32_t> seeds, Filter follows) const;

 private:
  std::span<const uint32_t> range(size_t index) const {
    return std::span(operations_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
  }
  std::vector<bool> slice(std::vector<uint32_t> seeds, bool forward, Filter follows) const;

  const Listing& listing_;
  std::vector<uint32_t> starts_, operations_;
};

}  // namespace wg::engine
