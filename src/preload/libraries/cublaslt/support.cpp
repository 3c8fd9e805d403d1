#include "preload/libraries/cublaslt/support.h"

#include <algorithm>

#include "device/model/run.h"
#include "preload/libraries/routines/forms.h"

namespace wg::preload::libraries::cublaslt {
namespace {

using enum DataType;

void allow(bool holds, const char* reason, Status status = Status::kNotSupported) {
  if (!holds) throw NoKernel(status, reason);
}

bool is_fp8(DataType type) { return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2; }

/// Whether neighbours in a column are neighbours in memory. One that has a single row or column may be both ways.
bool is_by_columns(const Shape& shape) { return shape.row_step == bytes_of(shape.type); }
bool is_by_rows(const Shape& shape) { return shape.column_step == bytes_of(shape.type); }

bool takes_types(DataType precision, DataType scale, std::span<const Array> arrays) {
  const DataType a = arrays[kA].shape.type, b = arrays[kB].shape.type, c = arrays[kC].shape.type,
                 d = arrays[kD].shape.type;
  if (is_fp8(a) && is_fp8(b)) {
    const bool is_narrow = c == CUDA_R_16F || c == CUDA_R_16BF;
    return precision == CUDA_R_32F && scale == CUDA_R_32F && (a == CUDA_R_8F_E4M3 || b == CUDA_R_8F_E4M3) &&
           (d == c ? is_narrow || c == CUDA_R_32F : is_narrow && (d == a || d == b));
  }
  if (a != b || c != d) return false;
  if (precision == CUDA_R_32I && d == CUDA_R_8I) return a == d && scale == CUDA_R_32F;
  return scale == (is_complex(d) ? d : precision) && is_product_of(precision, a, d);
}

void check_fp8(std::span<const Array> arrays) {
  constexpr int kFirstWithFp8 = 89, kFirstWithEveryOrder = 100, kAlignment = 16;
  const int architecture = device::posed_architecture().number;
  allow(architecture >= kFirstWithFp8, "fp8 needs sm_89 or later");
  allow(architecture >= kFirstWithEveryOrder || (is_by_rows(arrays[kA].shape) && is_by_columns(arrays[kB].shape)),
        "with fp8, `A` must be transposed and `B` must not");
  for (const Slot slot : {kA, kB, kD}) {
    const Array& array = arrays[slot];
    allow((array.by_pointers ? 0 : array.base) % kAlignment == 0 &&
              std::max(array.shape.row_step, array.shape.column_step) % kAlignment == 0,
          "with fp8, each pointer and leading dimension must be a multiple of 16 bytes");
  }
}

}  // namespace

DataType bias_type(std::span<const Array> arrays) {
  if (is_fp8(arrays[kA].shape.type)) return arrays[kC].shape.type == CUDA_R_16F ? CUDA_R_16F : CUDA_R_16BF;
  return arrays[kD].shape.type == CUDA_R_8I ? CUDA_R_32F : arrays[kD].shape.type;
}

void check_support(const Recipe& recipe, DataType scale, std::span<const Array> arrays) {
  allow(takes_types(recipe.precision, scale, arrays),
        "it does not take this combination of the types of the matrices, of the scales and of the sums",
        Status::kInvalidValue);
  if (is_fp8(arrays[kA].shape.type)) check_fp8(arrays);
  if (recipe.epilogue == kPlain) return;
  const Shape& d = arrays[kD].shape;
  allow(!is_complex(d.type) && d.type != CUDA_R_32I, "results of this type can have no epilogue");
  allow(is_by_columns(d) || recipe.epilogue == kRelu || recipe.epilogue == kGelu,
        "with this epilogue, `D` must be in CUBLASLT_ORDER_COL");
  allow(arrays[kBias].shape.rows == 0 || arrays[kBias].shape.type == bias_type(arrays),
        "the bias cannot have this type; in general it has that of `D`", Status::kInvalidValue);
  allow((recipe.epilogue & kSumsA) == 0 || is_by_columns(arrays[kA].shape), "with BGRADA, `A` must not be transposed");
  allow((recipe.epilogue & kSumsB) == 0 || is_by_rows(arrays[kB].shape), "with BGRADB, `B` must be transposed");
}

}  // namespace wg::preload::libraries::cublaslt
