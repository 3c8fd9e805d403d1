// The arithmetic of matrix products.
#pragma once

#include "preload/libraries/routines/array.h"

namespace wg::preload::libraries {

/// C = alpha A B + beta C. All of A and B is read before any of C is written. `precision` is that of the sums on a GPU.
void multiply(Number alpha, const View& a, const View& b, Number beta, const View& c,
              DataType precision = DataType::CUDA_R_64F);

}  // namespace wg::preload::libraries
