#include "preload/libraries/routines/array.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "device/model/status.h"

namespace wg::preload::libraries {

int64_t bytes_for(int64_t elements, DataType type) {
  return static_cast<int64_t>(static_cast<uint64_t>(elements) * bytes_of(type));
}

Array scalar(const char* name, Access access, Pointer pointer, int64_t count) {
  Array array = vector(name, access, pointer, count, 1);
  array.is_scalar = true;
  return array;
}

Array vector(const char* name, Access access, Pointer pointer, int64_t count, int64_t increment) {
  count = std::max<int64_t>(count, 0);
  const int64_t step = bytes_for(increment, pointer.type);
  return {.name = name,
          .access = access,
          .base = pointer.address,
          .shape = {.type = pointer.type, .rows = count, .row_step = step},
          .offset = increment < 0 ? static_cast<int64_t>(static_cast<uint64_t>(1 - count) * step) : 0};
}

Shape transformed(Shape shape, Transform transform) {
  if (transform == Transform::kNone) return shape;
  if (transform != Transform::kTranspose && transform != Transform::kAdjoint) {
    throw device::Error(
        device::Status::kInvalidValue,
        fmt::format("an operation is {}, which is none of _OP_N, _T and _C", static_cast<int>(transform)));
  }
  std::swap(shape.rows, shape.columns);
  std::swap(shape.row_step, shape.column_step);
  if (shape.half != Half::kBoth) shape.half = shape.half == Half::kLower ? Half::kUpper : Half::kLower;
  shape.conjugate ^= transform == Transform::kAdjoint;
  return shape;
}

Array matrix(const char* name, Access access, Pointer pointer, int64_t rows, int64_t columns, int64_t leading,
             Transform transform) {
  if (transform != Transform::kNone) std::swap(rows, columns);
  const Shape shape =
      transformed({pointer.type, rows, columns, bytes_of(pointer.type), bytes_for(leading, pointer.type)}, transform);
  if (const int64_t least = std::max<int64_t>(rows, 1); leading < least) {
    throw device::Error(
        device::Status::kInvalidValue,
        fmt::format("`ld{:c}` is {}, but must be at least {}", std::tolower(*name), leading, least),
        "a leading dimension is the distance between two columns in memory, so it is no less than a column's length");
  }
  return {.name = name, .access = access, .base = pointer.address, .shape = shape};
}

Array half_of(Array array, Half half, Structure structure) {
  device::require(half == Half::kLower || half == Half::kUpper, "`uplo` is neither CUBLAS_FILL_MODE_LOWER nor _UPPER");
  array.shape.half = half;
  array.shape.structure = structure;
  return array;
}

Array strided(Array array, int64_t elements) {
  array.batch_step = bytes_for(elements, array.shape.type);
  return array;
}

Array unless_null(Array array) {
  if (array.base == 0) array.shape.rows = 0;
  return array;
}

Number View::get(int64_t row, int64_t column) const {
  if (bytes == nullptr) return 0;
  const bool is_hermitian = shape.structure == Structure::kHermitian;
  if (!shape.stores(row, column)) {
    if (is_hermitian) return conj(get(column, row));
    return shape.structure == Structure::kSymmetric ? get(column, row) : identity(row, column);
  }
  const Number value = load(shape.type, bytes + row * shape.row_step + column * shape.column_step);
  if (is_hermitian && row == column) return value.real();
  return shape.conjugate ? conj(value) : value;
}

void View::set(int64_t row, int64_t column, Number value) const {
  if (!shape.stores(row, column)) return;
  if (shape.structure == Structure::kHermitian && row == column) value = value.real();
  store(shape.type, bytes + row * shape.row_step + column * shape.column_step, shape.conjugate ? conj(value) : value);
}

Scratch::Scratch(int64_t rows, int64_t columns, bool is_complex) : parts_(rows * columns * (is_complex ? 2 : 1)) {
  const DataType type = is_complex ? DataType::CUDA_C_64F : DataType::CUDA_R_64F;
  view_ = {{type, rows, columns, bytes_of(type), bytes_for(rows, type)}, reinterpret_cast<uint8_t*>(parts_.data())};
}

Number scaled(Number factor, Number value) { return factor == 0.0 ? 0 : times(factor, value); }

Number times(Number a, Number b) {
  if (a.imag() == 0 && b.imag() == 0) return a.real() * b.real();
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

}  // namespace wg::preload::libraries
