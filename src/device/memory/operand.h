// A strided array that a library's routine or a framework's operator works on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memory/layout.h"
#include "support/number_formats.h"

namespace wg::device {

struct Operand {
  enum class Access : uint8_t {
    kRead,    // it is computed with, so every element must be defined
    kMove,    // it is read but only copied, so it may be undefined
    kWrite,   // every element is overwritten, and becomes defined
    kUpdate,  // kRead, then kWrite
    kCarry,   // every element is overwritten, and the routine itself says which are defined
  };

  using Axis = memory::Axis;

  std::string name;  // as the routine's manual has it: "A", "self"
  Access access = Access::kRead;
  memory::Address base = 0;  // of the element whose indices are all 0
  uint32_t element_bytes = 1;
  std::vector<Axis> axes;  // in any order; none for a single element

  bool clobbered = false;  // it is scratch space, so what the routine leaves in it is undefined
  bool indexed = false;    // only the elements that an index picks are touched, so a race on it is only a warning
  bool carried = false;    // it is written, and its old elements go into the new ones, place by place
  const NumberFormat* format = nullptr;  // of an element, or of each part of a complex one; null if not known

  /// Adjacent bytes, counted from `base`.
  struct Run {
    int64_t offset = 0;
    uint64_t bytes = 0;
  };
  /// If it has these, the axes give only its bounds, and no other byte is touched: the half of a triangular matrix.
  std::optional<std::vector<Run>> runs;

  bool reads() const { return access != Access::kWrite && access != Access::kCarry; }
  bool writes() const { return access != Access::kRead && access != Access::kMove; }
};

class OperandLayout : public memory::Layout {
 public:
  explicit OperandLayout(const Operand& operand) : Layout(operand.base, operand.element_bytes, operand.axes) {}
};

}  // namespace wg::device
