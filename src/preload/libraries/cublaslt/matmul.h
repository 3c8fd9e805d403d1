// D = epilogue(alpha A B + beta C), where each matrix may have scales.
#pragma once

#include "preload/libraries/cublaslt/descriptors.h"

namespace wg::preload::libraries::cublaslt {

struct Matmul {
  const void* operation = nullptr;
  memory::Address alpha = 0, beta = 0;
  Matrix a, b, c, d;
};

/// Throws what the library would return for these descriptors.
void check(const Matmul& matmul);
void run(Call& call, const Matmul& matmul, const void* stream);

}  // namespace wg::preload::libraries::cublaslt
