// Between a routine's arrays and Eigen's matrices.
#pragma once

#include "preload/libraries/maths/configuration.h"
// It must come second.
#include <Eigen/Core>

#include "preload/libraries/routines/array.h"

namespace wg::preload::libraries {

template <class Scalar>
using Dense = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

template <class Scalar>
Dense<Scalar> dense(const View& view) {
  Dense<Scalar> matrix(view.rows(), view.columns());
  for (int64_t column = 0; column < view.columns(); ++column) {
    for (int64_t row = 0; row < view.rows(); ++row) {
      if constexpr (std::is_same_v<Scalar, double>) {
        matrix(row, column) = view.get(row, column).real();
      } else {
        matrix(row, column) = view.get(row, column);
      }
    }
  }
  return matrix;
}

/// Takes as many rows and columns as the view has.
template <class Matrix>
void assign(const View& view, const Matrix& matrix) {
  view.fill([&](int64_t row, int64_t column) { return Number(matrix(row, column)); });
}

}  // namespace wg::preload::libraries
