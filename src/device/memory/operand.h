// A strided array that a library's routine or a framework's operator works on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memory/allocation.h"
#include "support/function_ref.h"

namespace wg::device {

struct Operand {
  enum class Access : uint8_t {
    kRead,    // it is computed with, so every element must be defined
    kMove,    // it is read but only copied, so it may be undefined
    kWrite,   // every element is overwritten, and becomes defined
    kUpdate,  // kRead, then kWrite
    kCarry,   // every element is overwritten, and the routine itself says which are defined
  };

  struct Axis {
    uint64_t count = 1;
    int64_t stride = 0;  // in bytes; may be 0 or negative
  };

  std::string name;  // as the routine's manual has it: "A", "self"
  Access access = Access::kRead;
  memory::Address base = 0;  // of the element whose indices are all 0
  uint32_t element_bytes = 1;
  std::vector<Axis> axes;  // in any order; none for a single element

  bool clobbered = false;  // it is scratch space, so what the routine leaves in it is undefined
  bool indexed = false;    // only the elements that an index picks are touched, so a race on it is only a warning

  bool reads() const { return access != Access::kWrite && access != Access::kCarry; }
  bool writes() const { return access != Access::kRead && access != Access::kMove; }
};

/// The bytes of an operand, as sheets of equal rows.
class OperandLayout {
 public:
  explicit OperandLayout(const Operand& operand);

  bool empty() const { return width == 0; }
  /// Gives the first byte of each sheet.
  void for_each_sheet(FunctionRef<void(memory::Address)> visit) const;

  memory::Address first = 0;  // the lowest byte
  uint64_t span = 0;          // from there to the highest; the largest number if that overflows
  uint64_t width = 0, rows = 1, pitch = 0;

 private:
  void visit_from(size_t axes, memory::Address at, FunctionRef<void(memory::Address)> visit) const;

  std::vector<Operand::Axis> outer_;  // by rising stride
};

}  // namespace wg::device
