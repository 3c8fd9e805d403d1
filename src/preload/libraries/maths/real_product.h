// The product of two matrices of doubles.
#pragma once

#include <cstdint>

namespace wg::preload::libraries {

/// C += factor A B. Each is stored by columns. A and C have `rows` between their columns, and B has `b_step`.
struct RealProduct {
  int64_t rows, columns, depth;
  double factor;
  const double* a;
  const double* b;
  int64_t b_step;
  double* c;
};

// Eigen chooses its vector instructions when it is compiled, so real_product.cpp is compiled once for each of these.
void add_product_baseline(const RealProduct& product);
void add_product_avx2(const RealProduct& product);

}  // namespace wg::preload::libraries
