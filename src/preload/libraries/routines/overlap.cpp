#include "preload/libraries/routines/overlap.h"

#include <utility>

namespace wg::preload::libraries {
namespace {

using device::OperandLayout;

/// One sheet of rows, since one of an array's two steps is a single element or has nothing to repeat.
OperandLayout layout_of(const Array& array) {
  const Shape& shape = array.shape;
  return OperandLayout({.base = array.base + array.offset,
                        .element_bytes = static_cast<uint32_t>(bytes_of(shape.type)),
                        .axes = {{static_cast<uint64_t>(shape.rows), shape.row_step},
                                 {static_cast<uint64_t>(shape.columns), shape.column_step}}});
}

/// Whether one of its rows has a byte in the `bytes` that start `offset` after its own first byte.
bool meets(const OperandLayout& layout, uint64_t offset, uint64_t bytes) {
  if (offset < layout.width) return true;
  if (offset >= layout.span || layout.pitch == 0) return false;
  const uint64_t within = offset % layout.pitch;
  return within < layout.width || within + bytes > layout.pitch;
}

/// Wrong sizes are for the bounds check, and must not keep these loops busy.
bool is_plausible(const OperandLayout& layout) { return !layout.empty() && layout.span < uint64_t{1} << 38; }

}  // namespace

bool overlap(const Array& one, const Array& other) {
  OperandLayout low = layout_of(one), high = layout_of(other);
  if (!is_plausible(low) || !is_plausible(high)) return false;
  if (high.first < low.first) std::swap(low, high);
  uint64_t offset = high.first - low.first;
  for (uint64_t row = 0; row < high.rows && offset < low.span; ++row, offset += high.pitch) {
    if (meets(low, offset, high.width)) return true;
  }
  return false;
}

bool members_overlap(const Array& array, int64_t batches) {
  const OperandLayout layout = layout_of(array);
  if (!is_plausible(layout)) return false;
  // All members have one shape, so it is enough to hold the first row of each against the first member.
  const uint64_t step = array.batch_step < 0 ? -static_cast<uint64_t>(array.batch_step) : array.batch_step;
  uint64_t offset = step;
  for (int64_t member = 1; member < batches && offset < layout.span; ++member, offset += step) {
    if (meets(layout, offset, layout.width)) return true;
  }
  return false;
}

}  // namespace wg::preload::libraries
