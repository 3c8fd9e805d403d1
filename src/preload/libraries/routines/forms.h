// One routine has many forms. Its name says the types (cublasSaxpy), or an argument after each pointer does
// (cublasAxpyEx); and it may take a batch, by strides or by pointers. A Reader takes the arguments of any of them.
#pragma once

#include <optional>

#include "preload/libraries/routines/job.h"

namespace wg::preload::libraries {

struct Precision {
  char letter;
  DataType type;
};

constexpr Precision kPrecisions[] = {
    {'S', DataType::CUDA_R_32F}, {'D', DataType::CUDA_R_64F}, {'C', DataType::CUDA_C_32F}, {'Z', DataType::CUDA_C_64F}};

/// None: an argument gives it.
using NamedType = std::optional<DataType>;

enum class Batching : uint8_t { kNone, kStrided, kPointers };

class Reader {
 public:
  /// `queue` is the handle, which has been taken already.
  Reader(const Queue& queue, Arguments& arguments, Batching batching = Batching::kNone)
      : handle(queue), arguments_(arguments), batching_(batching) {}

  template <class T>
  T take() {
    return arguments_.take<T>();
  }
  int64_t size() { return take<Size>(); }
  /// Throws kNotSupported for a type that no routine takes.
  DataType type(NamedType named);
  Pointer pointer(NamedType named) { return {take<memory::Address>(), type(named)}; }
  /// The type of an index that a routine returns.
  DataType index_type() const { return arguments_.wide() ? DataType::CUDA_R_64I : DataType::CUDA_R_32I; }

  /// A pointer, an increment, and in a strided batch a stride.
  Array vector(const char* name, Access access, NamedType named, int64_t count);
  /// A pointer, a leading dimension, and in a strided batch a stride.
  Array matrix(const char* name, Access access, NamedType named, int64_t rows, int64_t columns,
               Transform transform = Transform::kNone);
  /// 1 if the form has no such argument.
  int64_t batches();

  const Queue& handle;

 private:
  Array with_stride(Array array);

  Arguments& arguments_;
  const Batching batching_;
};

/// The real type of alpha and beta, by the number of a cublasComputeType_t, or of the cudaDataType that stood in its
/// place before CUDA 11.
DataType precision_of(int compute);
/// The manual's table of the types that a matrix product takes.
bool is_product_of(DataType precision, DataType input, DataType output);
/// Whether a cublasSideMode_t puts the special matrix on the left.
bool is_left_side(int side);
/// The structure that a cublasDiagType_t gives a triangular matrix.
Structure structure_of_diagonal(int type);

/// Throws kNotSupported.
void require_types(bool supported);
bool is_floating(DataType type);

}  // namespace wg::preload::libraries
