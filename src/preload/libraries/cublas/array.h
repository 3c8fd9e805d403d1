// The matrices, vectors and scalars of a call: as the program describes them, and as the arithmetic sees them.
#pragma once

#include <cstdint>
#include <optional>

#include "device/memory/operand.h"
#include "preload/libraries/elements.h"

namespace wg::preload::libraries::cublas {

using Access = device::Operand::Access;

/// The numbers of cublasOperation_t.
enum class Transform : int { kNone = 0, kTranspose = 1, kAdjoint = 2 };

/// A vector is a matrix of one column.
struct Shape {
  DataType type = DataType::CUDA_R_32F;
  int64_t rows = 1, columns = 1;
  int64_t row_step = 0, column_step = 0;  // in bytes
  bool conjugate = false;
};

struct Array {
  const char* name = "";
  Access access = Access::kRead;
  memory::Address base = 0;  // of its first element; in a batch of pointers, of the first pointer
  Shape shape;
  int64_t offset = 0;      // from a pointer to the first element, which a negative increment puts at the far end
  int64_t batch_step = 0;  // in bytes
  bool is_scalar = false;  // the handle's pointer mode says where it lies, and a whole batch shares it
  /// The index of the scalar that multiplies it. While that is 0, it is not read, and may hold anything.
  std::optional<size_t> factor;
};

/// As the program gives a pointer, with the type that it has there.
struct Pointer {
  memory::Address address = 0;
  DataType type = DataType::CUDA_R_32F;
};

/// A product that may wrap round. The bounds check and the arithmetic then still agree on where an element lies.
int64_t bytes_for(int64_t elements, DataType type);

Array scalar(const char* name, Access access, Pointer pointer, int64_t count = 1);
Array vector(const char* name, Access access, Pointer pointer, int64_t count, int64_t increment);
/// `rows` and `columns` are those after `transform`. Throws if the leading dimension is too small.
Array matrix(const char* name, Access access, Pointer pointer, int64_t rows, int64_t columns, int64_t leading,
             Transform transform = Transform::kNone);

/// An array's elements. One that its factor leaves unread has no bytes, and gives zeros.
struct View {
  Shape shape;
  uint8_t* bytes = nullptr;

  int64_t rows() const { return shape.rows; }
  int64_t columns() const { return shape.columns; }
  Number get(int64_t row = 0, int64_t column = 0) const;
  void set(int64_t row, int64_t column, Number value) const;
  void set(int64_t row, Number value) const { set(row, 0, value); }
};

/// `factor` times `value`, but 0 for a factor of 0 even if the value is no number, as BLAS has it.
Number scaled(Number factor, Number value);
/// With no care for infinite parts, which keeps a real product real.
Number times(Number a, Number b);

}  // namespace wg::preload::libraries::cublas
