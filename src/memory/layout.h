// The bytes of a strided array.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memory/allocation.h"
#include "support/function_ref.h"

namespace wg::memory {

struct Axis {
  uint64_t count = 1;
  int64_t stride = 0;  // in bytes; may be 0 or negative
};

/// They are sheets of equal rows.
class Layout {
 public:
  /// `base` is the element whose indices are all 0. The axes may be in any order.
  Layout(Address base, uint32_t element_bytes, std::span<const Axis> axes);

  bool empty() const { return width == 0; }
  /// Gives the first byte of each sheet.
  void for_each_sheet(FunctionRef<void(Address)> visit) const;
  /// The end of the row that holds the byte, or none if the byte lies outside or in a gap. An array whose axes are
  /// interleaved counts as one row with no gaps.
  std::optional<Address> end_of_row(Address at) const;

  Address first = 0;  // the lowest byte
  uint64_t span = 0;  // from there to the highest; the largest number if that overflows
  uint64_t width = 0, rows = 1, pitch = 0;

 private:
  void visit_from(size_t axes, Address at, FunctionRef<void(Address)> visit) const;

  std::vector<Axis> outer_;  // by rising stride
};

}  // namespace wg::memory
