#include "device/memory/operand.h"

#include <algorithm>

namespace wg::device {

OperandLayout::OperandLayout(const Operand& operand) : first(operand.base) {
  if (std::ranges::any_of(operand.axes, [](Operand::Axis axis) { return axis.count == 0; })) return;
  span = width = operand.element_bytes;
  for (Operand::Axis axis : operand.axes) {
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
  std::ranges::sort(outer_, {}, &Operand::Axis::stride);
  auto axis = outer_.begin();
  for (; axis != outer_.end() && static_cast<uint64_t>(axis->stride) <= width; ++axis) {
    width += (axis->count - 1) * axis->stride;
  }
  if (axis != outer_.end()) pitch = axis->stride;
  for (; axis != outer_.end() && static_cast<uint64_t>(axis->stride) == rows * pitch; ++axis) rows *= axis->count;
  outer_.erase(outer_.begin(), axis);
}

void OperandLayout::for_each_sheet(FunctionRef<void(memory::Address)> visit) const {
  if (!empty()) visit_from(outer_.size(), first, visit);
}

void OperandLayout::visit_from(size_t axes, memory::Address at, FunctionRef<void(memory::Address)> visit) const {
  if (axes == 0) return visit(at);
  const Operand::Axis axis = outer_[axes - 1];
  for (uint64_t index = 0; index < axis.count; ++index) visit_from(axes - 1, at + index * axis.stride, visit);
}

}  // namespace wg::device
