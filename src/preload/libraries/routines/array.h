// The matrices, vectors and scalars of a call: as the program describes them, and as the arithmetic sees them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "device/memory/operand.h"
#include "preload/libraries/elements.h"

namespace wg::preload::libraries {

using Access = device::Operand::Access;

/// The numbers of cublasOperation_t.
enum class Transform : int { kNone = 0, kTranspose = 1, kAdjoint = 2 };

/// The half of a square matrix that is stored. The numbers are those of cublasFillMode_t.
enum class Half : int { kLower = 0, kUpper = 1, kBoth = 2 };

/// What a stored half says of the rest.
enum class Structure : uint8_t { kTriangular, kUnitTriangular, kSymmetric, kHermitian };

/// A vector is a matrix of one column.
struct Shape {
  DataType type = DataType::CUDA_R_32F;
  int64_t rows = 1, columns = 1;
  int64_t row_step = 0, column_step = 0;  // in bytes
  bool conjugate = false;
  Half half = Half::kBoth;
  Structure structure = Structure::kTriangular;

  bool stores(int64_t row, int64_t column) const {
    if (half == Half::kBoth) return true;
    return row == column ? structure != Structure::kUnitTriangular : (row > column) == (half == Half::kLower);
  }
};

/// The same bytes, as the transposed or adjoint matrix. Throws if `transform` is no cublasOperation_t.
Shape transformed(Shape shape, Transform transform);

/// An array's elements. One that its factor leaves unread has no bytes, and gives zeros.
struct View {
  Shape shape;
  uint8_t* bytes = nullptr;
  int64_t member = 0;  // of the batch

  int64_t rows() const { return shape.rows; }
  int64_t columns() const { return shape.columns; }
  Number get(int64_t row = 0, int64_t column = 0) const;
  int64_t integer(int64_t row) const { return static_cast<int64_t>(get(row).real()); }
  /// Does nothing for an element that is not stored.
  void set(int64_t row, int64_t column, Number value) const;
  void set(int64_t row, Number value) const { set(row, 0, value); }
  void set_integer(int64_t row, int64_t value) const { set(row, static_cast<double>(value)); }
  View as(Transform transform) const { return {transformed(shape, transform), bytes, member}; }

  /// Sets each element to `element(row, column)`.
  template <class Element>
  void fill(Element element) const {
    for (int64_t column = 0; column < columns(); ++column) {
      for (int64_t row = 0; row < rows(); ++row) set(row, column, element(row, column));
    }
  }
  void copy(const View& from) const {
    fill([&](int64_t row, int64_t column) { return from.get(row, column); });
  }
};

using Views = std::span<const View>;

/// A matrix of zeros in double precision, for what is computed on the way.
class Scratch {
 public:
  Scratch(int64_t rows, int64_t columns, bool is_complex);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const View& operator*() const { return view_; }
  const View* operator->() const { return &view_; }

 private:
  std::vector<double> parts_;
  View view_;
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
  bool by_pointers = false;  // `base` leads to a pointer for each member of the batch
  bool clobbered = false;    // what the routine leaves in it is undefined
  /// For an input of which device memory decides the rows that are read. It gets the job's arrays, and marks those.
  std::function<std::vector<bool>(Views)> used_rows;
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

/// The square matrix of which only `half` is stored. Throws if that is neither the lower nor the upper.
Array half_of(Array array, Half half, Structure structure);
/// A batch whose members lie `elements` apart.
Array strided(Array array, int64_t elements);
/// For a pointer that may be null, which then stands for no elements.
Array unless_null(Array array);

/// The arithmetic throws this if an index in device memory leads outside its array.
class BadIndex : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

inline Number identity(int64_t row, int64_t column) { return row == column ? 1 : 0; }

/// `factor` times `value`, but 0 for a factor of 0 even if the value is no number, as BLAS has it.
Number scaled(Number factor, Number value);
/// With no care for infinite parts, which keeps a real product real.
Number times(Number a, Number b);

}  // namespace wg::preload::libraries
