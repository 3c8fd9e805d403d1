#include "memory/layout.h"

#include <algorithm>

namespace wg::memory {

Layout::Layout(Address base, uint32_t element_bytes, std::span<const Axis> axes) : first(base) {
  if (std::ranges::any_of(axes, [](Axis axis) { return axis.count == 0; })) return;
  span = width = element_bytes;
  for (Axis axis : axes) {
    if (axis.count == 1 || axis.stride == 0) continue;
    const uint64_t step = axis.stride < 0 ? -static_cast<uint64_t>(axis.stride) : axis.stride;
    uint64_t reach = 0;
    if (__builtin_mul_overflow(axis.count - 1, step, &reach) || __builtin_add_overflow(span, reach, &span)) {
      span = UINT64_MAX;
      return;
    }
    if (axis.stride < 0) first -= reach;
    outer_.push_back({axis.count, static_cast<int64_t>(step)});
  }
  std::ranges::sort(outer_, {}, &Axis::stride);
  auto axis = outer_.begin();
  for (; axis != outer_.end() && static_cast<uint64_t>(axis->stride) <= width; ++axis) {
    width += (axis->count - 1) * axis->stride;
  }
  if (axis != outer_.end()) pitch = axis->stride;
  for (; axis != outer_.end() && static_cast<uint64_t>(axis->stride) == rows * pitch; ++axis) rows *= axis->count;
  outer_.erase(outer_.begin(), axis);
}

void Layout::for_each_sheet(FunctionRef<void(Address)> visit) const {
  if (!empty()) visit_from(outer_.size(), first, visit);
}

std::optional<Address> Layout::end_of_row(Address at) const {
  uint64_t offset = at - first, inner_span = span;
  if (offset >= span) return std::nullopt;
  for (size_t index = outer_.size() + 1; index-- > 0;) {
    const Axis axis = index != 0 ? outer_[index - 1] : Axis{rows, static_cast<int64_t>(pitch)};
    if (axis.count == 1) continue;
    inner_span -= (axis.count - 1) * axis.stride;
    if (inner_span > static_cast<uint64_t>(axis.stride)) return first + span;
    offset %= axis.stride;
    if (offset >= inner_span) return std::nullopt;
  }
  return at - offset + width;
}

void Layout::visit_from(size_t axes, Address at, FunctionRef<void(Address)> visit) const {
  if (axes == 0) return visit(at);
  const Axis axis = outer_[axes - 1];
  for (uint64_t index = 0; index < axis.count; ++index) visit_from(axes - 1, at + index * axis.stride, visit);
}

}  // namespace wg::memory
