// The arithmetic of GEMM and GEMV.
#pragma once

#include "preload/libraries/cublas/array.h"

namespace wg::preload::libraries::cublas {

/// C = alpha A B + beta C. All of A and B is read before any of C is written. The result is the same on every CPU.
void multiply(Number alpha, const View& a, const View& b, Number beta, const View& c, DataType precision);

}  // namespace wg::preload::libraries::cublas
