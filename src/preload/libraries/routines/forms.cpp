#include "preload/libraries/routines/forms.h"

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

DataType precision_of(int compute) {
  enum ComputeType : int {
    CUBLAS_COMPUTE_16F = 64,
    CUBLAS_COMPUTE_16F_PEDANTIC = 65,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_COMPUTE_32F_PEDANTIC = 69,
    CUBLAS_COMPUTE_64F = 70,
    CUBLAS_COMPUTE_64F_PEDANTIC = 71,
    CUBLAS_COMPUTE_32I = 72,
    CUBLAS_COMPUTE_32I_PEDANTIC = 73,
    CUBLAS_COMPUTE_32F_FAST_16F = 74,
    CUBLAS_COMPUTE_32F_FAST_16BF = 75,
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
    CUBLAS_COMPUTE_32F_EMULATED_16BFX9 = 78,
    CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT = 79,
  };
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
      return DataType::CUDA_R_16F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
      return DataType::CUDA_R_32F;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT:
      return DataType::CUDA_R_64F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
      return DataType::CUDA_R_32I;
    default:
      return real_of(static_cast<DataType>(compute));
  }
}

bool is_product_of(DataType precision, DataType input, DataType output) {
  switch (precision) {
    case DataType::CUDA_R_16F:
      return input == DataType::CUDA_R_16F && output == DataType::CUDA_R_16F;
    case DataType::CUDA_R_32I:
      return input == DataType::CUDA_R_8I && output == DataType::CUDA_R_32I;
    case DataType::CUDA_R_64F:
      return input == output && real_of(input) == DataType::CUDA_R_64F;
    case DataType::CUDA_R_32F:
      if (output == DataType::CUDA_C_32F) return input == output || input == DataType::CUDA_C_8I;
      if (input == DataType::CUDA_R_16F || input == DataType::CUDA_R_16BF)
        return output == input || output == DataType::CUDA_R_32F;
      return output == DataType::CUDA_R_32F && (input == output || input == DataType::CUDA_R_8I);
    default:
      return false;
  }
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

void require_types(bool supported) {
  require(supported, "it does not take this combination of types", Status::kNotSupported);
}

bool is_floating(DataType type) {
  const DataType part = real_of(type);
  return part == DataType::CUDA_R_32F || part == DataType::CUDA_R_64F || part == DataType::CUDA_R_16F ||
         part == DataType::CUDA_R_16BF;
}

}  // namespace wg::preload::libraries
