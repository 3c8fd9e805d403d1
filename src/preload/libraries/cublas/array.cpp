#include "preload/libraries/cublas/array.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "device/model/status.h"

namespace wg::preload::libraries::cublas {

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

Array matrix(const char* name, Access access, Pointer pointer, int64_t rows, int64_t columns, int64_t leading,
             Transform transform) {
  using device::Error;
  using device::Status;
  const bool is_turned = transform == Transform::kTranspose || transform == Transform::kAdjoint;
  if (!is_turned && transform != Transform::kNone) {
    throw Error(Status::kInvalidValue,
                fmt::format("the operation on `{}` is {}, which is none of CUBLAS_OP_N, _T and _C", name,
                            static_cast<int>(transform)));
  }
  const int64_t least = std::max<int64_t>(is_turned ? columns : rows, 1);
  if (leading < least) {
    throw Error(Status::kInvalidValue,
                fmt::format("`ld{:c}` is {}, but must be at least {}", std::tolower(*name), leading, least),
                "cuBLAS stores by columns: a leading dimension is no less than the rows that the matrix has in memory");
  }
  Shape shape{.type = pointer.type,
              .rows = rows,
              .columns = columns,
              .row_step = bytes_of(pointer.type),
              .column_step = bytes_for(leading, pointer.type),
              .conjugate = transform == Transform::kAdjoint};
  if (is_turned) std::swap(shape.row_step, shape.column_step);
  return {.name = name, .access = access, .base = pointer.address, .shape = shape};
}

Number View::get(int64_t row, int64_t column) const {
  if (bytes == nullptr) return 0;
  const Number value = load(shape.type, bytes + row * shape.row_step + column * shape.column_step);
  return shape.conjugate ? conj(value) : value;
}

void View::set(int64_t row, int64_t column, Number value) const {
  store(shape.type, bytes + row * shape.row_step + column * shape.column_step, value);
}

Number scaled(Number factor, Number value) { return factor == 0.0 ? 0 : times(factor, value); }

Number times(Number a, Number b) {
  if (a.imag() == 0 && b.imag() == 0) return a.real() * b.real();
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

}  // namespace wg::preload::libraries::cublas
