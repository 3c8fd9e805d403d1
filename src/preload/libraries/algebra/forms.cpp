#include "preload/libraries/algebra/forms.h"

#include <fmt/core.h>

namespace wg::preload::libraries {

DataType Reader::type(NamedType named) {
  const DataType type = named ? *named : take<DataType>();
  if (bytes_of(type) == 0 || type >= DataType::CUDA_R_8F_E4M3)
    throw Error(Status::kNotSupported, fmt::format("it takes no elements of cudaDataType {}", static_cast<int>(type)));
  return type;
}

Array Reader::vector(const char* name, Access access, NamedType named, int64_t count) {
  const Pointer first = pointer(named);
  return with_stride(libraries::vector(name, access, first, count, size()));
}

Array Reader::matrix(const char* name, Access access, NamedType named, int64_t rows, int64_t columns,
                     Transform transform) {
  const Pointer first = pointer(named);
  return with_stride(libraries::matrix(name, access, first, rows, columns, size(), transform));
}

bool is_left_side(int side) {
  enum SideMode : int { CUBLAS_SIDE_LEFT = 0, CUBLAS_SIDE_RIGHT = 1 };
  require(side == CUBLAS_SIDE_LEFT || side == CUBLAS_SIDE_RIGHT, "the mode is no cublasSideMode_t");
  return side == CUBLAS_SIDE_LEFT;
}

Structure structure_of_diagonal(int type) {
  enum DiagType : int { CUBLAS_DIAG_NON_UNIT = 0, CUBLAS_DIAG_UNIT = 1 };
  require(type == CUBLAS_DIAG_NON_UNIT || type == CUBLAS_DIAG_UNIT, "`diag` is no cublasDiagType_t");
  return type == CUBLAS_DIAG_UNIT ? Structure::kUnitTriangular : Structure::kTriangular;
}

int64_t Reader::batches() {
  const int64_t count = batching_ == Batching::kNone ? 1 : size();
  require_not_negative({{"batchCount", count}});
  return count;
}

Array Reader::with_stride(Array array) {
  array.by_pointers = batching_ == Batching::kPointers;
  return batching_ == Batching::kStrided ? strided(array, take<int64_t>()) : array;
}

void require_types(bool supported) { require(supported, "it does not take this combination of types", Status::kNotSupported); }

bool is_floating(DataType type) {
  const DataType part = real_of(type);
  return part == DataType::CUDA_R_32F || part == DataType::CUDA_R_64F || part == DataType::CUDA_R_16F ||
         part == DataType::CUDA_R_16BF;
}

}  // namespace wg::preload::libraries
