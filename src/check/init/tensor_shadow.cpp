#include "check/init/tensor_shadow.h"

#include <algorithm>

namespace wg::check {
namespace {

using engine::Mark;
using engine::TensorArea;
using engine::TensorCell;

void clear_overwritten(const engine::TensorAccess& access, TensorShadow& shadow) {
  for (const TensorArea& area : access.areas) {
    if (area.use == engine::Use::kWrite) shadow.clear(area);
  }
}

class TensorMarks final : public engine::MarkStore {
 public:
  TensorMarks(const engine::TensorAccess& access, TensorShadow& shadow, const TensorRules& rules)
      : access_(access), shadow_(shadow), rules_(rules) {}

  bool has_marked_register = false;

 private:
  Mark in_register(engine::Row row, unsigned lane) override {
    const RegisterShadow::Value value = rules_.registers.get(row, lane);
    return {static_cast<uint32_t>(value.bits), value.origin};
  }

  Mark in_staged(uint32_t offset, uint32_t bytes) override {
    const Undefined value = rules_.staged != nullptr ? rules_.staged->read(offset, bytes) : Undefined();
    return {value.bits, value.origin};
  }

  Mark in_cell(TensorCell cell) override {
    Mark mark = shadow_.get(cell);
    if (mark.bits != 0 && mark.origin == 0) mark.origin = rules_.unwritten();
    return mark;
  }

  Mark mix(Mark a, Mark b) override {
    return {UINT32_MAX, rules_.computed(dominant(a.bits != 0 ? a.origin : 0, b.bits != 0 ? b.origin : 0))};
  }

  void clear_written() override {
    clear_overwritten(access_, shadow_);
    for (const TensorArea& area : access_.areas) {
      for (uint32_t column = area.first; column < area.end && area.use == engine::Use::kAtomic; ++column) {
        for (const unsigned lane : engine::lanes_of(area.lanes & shadow_.unwritten_lanes(area.quarter, column)))
          shadow_.set({area.quarter, column, lane}, mix(in_cell({area.quarter, column, lane}), {}));
      }
    }
  }

  void mark_cell(TensorCell cell, Mark mark) override {
    if (mark.bits != 0) shadow_.set(cell, mark);
  }

  void mark_register(engine::Row row, unsigned lane, Mark mark) override {
    rules_.registers.set(row, lane, {mark.bits, mark.origin});
    has_marked_register = true;
  }

  const engine::TensorAccess& access_;
  TensorShadow& shadow_;
  const TensorRules& rules_;
};

}  // namespace

bool TensorShadow::has_marks_for(const engine::TensorAccess& access) const {
  if (marked_.empty()) return false;
  return std::ranges::any_of(access.areas, [&](const TensorArea& area) {
    if (area.use == engine::Use::kWrite) return false;
    Masks all;
    for (const Masks masks : std::span(marked_).subspan(strip_of(area.quarter, area.first), area.end - area.first))
      all = {all.any | masks.any, all.unwritten | masks.unwritten};
    return ((area.use == engine::Use::kRead ? all.any : all.unwritten) & area.lanes) != 0;
  });
}

void TensorShadow::clear(const TensorArea& area) {
  if (marked_.empty()) return;
  for (Masks& masks : std::span(marked_).subspan(strip_of(area.quarter, area.first), area.end - area.first))
    masks = {masks.any & ~area.lanes, masks.unwritten & ~area.lanes};
}

void TensorShadow::unwrite(const TensorArea& area) {
  make_room();
  for (Masks& masks : std::span(marked_).subspan(strip_of(area.quarter, area.first), area.end - area.first))
    masks = {masks.any | area.lanes, masks.unwritten | area.lanes};
}

Mark TensorShadow::get(TensorCell cell) const {
  const size_t strip = strip_of(cell.quarter, cell.column);
  if (marked_.empty() || !engine::has_lane(marked_[strip].any, cell.lane)) return {};
  return engine::has_lane(marked_[strip].unwritten, cell.lane) ? Mark{UINT32_MAX, 0}
                                                               : marks_[strip * engine::kWarpSize + cell.lane];
}

void TensorShadow::set(TensorCell cell, Mark mark) {
  make_room();
  marks_.resize(marked_.size() * engine::kWarpSize);
  const size_t strip = strip_of(cell.quarter, cell.column);
  marked_[strip].any |= engine::lane_bit(cell.lane);
  marked_[strip].unwritten &= ~engine::lane_bit(cell.lane);
  marks_[strip * engine::kWarpSize + cell.lane] = mark;
}

bool follow_tensor_access(const engine::TensorAccess& access, TensorShadow& shadow, const TensorRules& rules) {
  const auto has_mark = [&](engine::Row row) { return rules.registers.tainted(row) != 0; };
  if (!(access.reads_staged && rules.staged != nullptr) && !shadow.has_marks_for(access) &&
      (rules.registers.clean() || std::ranges::none_of(access.stored, has_mark))) {
    clear_overwritten(access, shadow);
    return false;
  }
  TensorMarks marks(access, shadow, rules);
  access.follow(marks);
  return marks.has_marked_register;
}

}  // namespace wg::check
