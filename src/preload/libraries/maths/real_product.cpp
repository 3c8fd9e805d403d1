#include "preload/libraries/maths/real_product.h"

#include "preload/libraries/maths/configuration.h"

// The linker keeps one copy of each inline function, so those with wider instructions need names of their own.
#ifdef WG_FOR_AVX2
#define Eigen EigenAvx2  // NOLINT(readability-identifier-naming)
#define WG_ADD_PRODUCT add_product_avx2
#else
#define WG_ADD_PRODUCT add_product_baseline
#endif

#include <Eigen/Core>

namespace wg::preload::libraries {

void WG_ADD_PRODUCT(const RealProduct& product) {
  using Input = Eigen::Map<const Eigen::MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>>;
  const Input a(product.a, product.rows, product.depth, Eigen::OuterStride<>(product.rows));
  const Input b(product.b, product.depth, product.columns, Eigen::OuterStride<>(product.b_step));
  Eigen::Map<Eigen::MatrixXd>(product.c, product.rows, product.columns).noalias() += product.factor * a * b;
}

}  // namespace wg::preload::libraries
