// The rules by which the race check lets pass what the memory model calls a race. The JSON report counts their uses.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace wg::check {

enum class Allowance : uint8_t {
  kSameValue,
  kReducedValue,
  kSpareLoad,
  kFirstGuess,
  kReadsOver,
  kVolatileAfterFlag,
  kReadTogether,
  kStoredTogether,
  kSignalledCopy,
  kReadBeforeProduct,
  kStoreAtExit,
  kDuplicateStore,
};

/// In the order of Allowance.
inline constexpr auto kAllowanceNames = std::to_array<std::string_view>(
    {"same-value", "reduced-value", "spare-load", "first-guess", "reads-before-flag", "volatile-after-flag",
     "read-together", "stored-together", "signalled-copy", "read-before-product", "store-at-exit", "duplicate-store"});

}  // namespace wg::check
