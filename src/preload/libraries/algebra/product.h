// The arithmetic of matrix products.
#pragma once

#include "preload/libraries/algebra/array.h"

namespace wg::preload::libraries {

/// C = alpha A B + beta C. All of A and B is read before any of C is written. `precision` is that of the sums on a GPU.
void multiply(Number alpha, const View& a, const View& b, Number beta, const View& c,
              DataType precision = DataType::CUDA_R_64F);

/// The real type of alpha and beta, by the number of a cublasComputeType_t, or of the cudaDataType that stood in its
/// place before CUDA 11.
DataType precision_of(int compute);

}  // namespace wg::preload::libraries
