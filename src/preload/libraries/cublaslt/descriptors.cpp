#include "preload/libraries/cublaslt/descriptors.h"

#include <fmt/core.h>

#include "support/error.h"

namespace wg::preload::libraries::cublaslt {
namespace {

/// cublasLtMatrixLayoutAttribute_t.
enum LayoutAttribute : int { kType, kOrder, kRows, kColumns, kLeading, kBatches, kStride, kPlaneOffset, kBatchMode };

template <class T>
T of_layout(const void* layout, LayoutAttribute which) {
  return attribute<T>("cublasLtMatrixLayoutGetAttribute", layout, which);
}

}  // namespace

DataType checked_type(DataType type) {
  if (bytes_of(type) == 0)
    throw Unsupported(fmt::format("elements of cudaDataType {} are not supported on the CPU", static_cast<int>(type)));
  return type;
}

Array Matrix::array(const char* name, Access access, Transform transform) const {
  enum Order : int { CUBLASLT_ORDER_COL = 0, CUBLASLT_ORDER_ROW = 1 };
  enum BatchMode : int { CUBLASLT_BATCH_MODE_STRIDED = 0, CUBLASLT_BATCH_MODE_POINTER_ARRAY = 1 };
  const int order = of_layout<int>(layout, kOrder), batch_mode = of_layout<int>(layout, kBatchMode);
  if (order > CUBLASLT_ORDER_ROW || batch_mode > CUBLASLT_BATCH_MODE_POINTER_ARRAY ||
      of_layout<int64_t>(layout, kPlaneOffset) != 0)
    throw Unsupported("tiled orders, grouped batches and planar complex numbers are not supported on the CPU");
  const auto rows = of_layout<int64_t>(layout, kRows), columns = of_layout<int64_t>(layout, kColumns);
  require_not_negative({{"rows", rows}, {"cols", columns}});
  const bool by_rows = order == CUBLASLT_ORDER_ROW;
  auto leading = of_layout<int64_t>(layout, kLeading);
  if (rows == 0 || columns == 0) leading = std::max({rows, columns, int64_t{1}});
  Array made = matrix(name, access, {address, checked_type(of_layout<DataType>(layout, kType))}, rows, columns, leading,
                      by_rows ? Transform::kTranspose : Transform::kNone);
  made.shape = transformed(made.shape, transform);
  made.by_pointers = batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY;
  return made.by_pointers || batches() == 1 ? made : strided(made, of_layout<int64_t>(layout, kStride));
}

int64_t Matrix::batches() const { return of_layout<int>(layout, kBatches); }

}  // namespace wg::preload::libraries::cublaslt
