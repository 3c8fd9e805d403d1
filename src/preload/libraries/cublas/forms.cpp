#include "preload/libraries/cublas/forms.h"

#include <fmt/core.h>

namespace wg::preload::libraries::cublas {

DataType Reader::type(NamedType named) {
  const DataType type = named ? *named : take<DataType>();
  if (bytes_of(type) == 0)
    throw Error(kNotSupported, fmt::format("it takes no elements of cudaDataType {}", static_cast<int>(type)));
  return type;
}

Array Reader::vector(const char* name, Access access, NamedType named, int64_t count) {
  const Pointer first = pointer(named);
  return with_stride(cublas::vector(name, access, first, count, size()));
}

Array Reader::matrix(const char* name, Access access, NamedType named, int64_t rows, int64_t columns,
                     Transform transform) {
  const Pointer first = pointer(named);
  return with_stride(cublas::matrix(name, access, first, rows, columns, size(), transform));
}

int64_t Reader::batches() {
  const int64_t count = batching_ == Batching::kNone ? 1 : size();
  require_not_negative({{"batchCount", count}});
  return count;
}

Array Reader::with_stride(Array array) {
  if (batching_ == Batching::kStrided) array.batch_step = bytes_for(take<int64_t>(), array.shape.type);
  return array;
}

void require_types(bool supported) { require(supported, "it does not take this combination of types", kNotSupported); }

bool is_floating(DataType type) {
  const DataType part = real_of(type);
  return part == DataType::CUDA_R_32F || part == DataType::CUDA_R_64F || part == DataType::CUDA_R_16F ||
         part == DataType::CUDA_R_16BF;
}

}  // namespace wg::preload::libraries::cublas
