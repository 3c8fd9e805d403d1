// Eigen's solvers take long to compile, so a real matrix goes through the complex ones where it can. All their
// rotations and reflections are then real, and so are the results.
#include "preload/libraries/maths/dense.h"
// These must come after it.
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>
#include <limits>

#include "preload/libraries/maths/factors.h"

namespace wg::preload::libraries {
namespace {

int give_up(std::initializer_list<View> results) {
  for (const View& result : results)
    result.fill([](int64_t, int64_t) { return Number(std::numeric_limits<double>::quiet_NaN()); });
  return 1;
}

template <class Solver>
int store_general(const Solver& solver, const View& values, const View& vectors) {
  if (solver.info() != Eigen::Success) return give_up({values, vectors});
  const Eigen::VectorXcd& all = solver.eigenvalues();
  values.fill([&](int64_t k, int64_t) { return k < all.size() ? all(k) : all(k - all.size()).imag(); });
  if (vectors.rows() == 0) return 0;
  Dense<Number> found = solver.eigenvectors();
  for (int64_t k = 0; k < all.size(); ++k) {
    // LAPACK makes the largest element of a complex vector real.
    Eigen::Index largest = 0;
    const double size = found.col(k).cwiseAbs().maxCoeff(&largest);
    if (found(largest, k).imag() != 0) found.col(k) *= conj(found(largest, k)) / size;
  }
  vectors.fill([&](int64_t row, int64_t k) {
    return !is_complex(vectors.shape.type) && all(k).imag() < 0 ? found(row, k - 1).imag() : found(row, k);
  });
  return 0;
}

using Svd = Eigen::BDCSVD<Dense<Number>>;

/// Tries on one vector whether A V = U S, and whether U and V keep its length.
bool is_right(const Svd& solver, const Dense<Number>& matrix) {
  if (solver.info() != Eigen::Success) return false;
  constexpr double kTolerance = 1e-11;
  const Eigen::Index count = solver.singularValues().size();
  const Eigen::VectorXcd x = Eigen::VectorXd::LinSpaced(count, 1, 2).normalized().cast<Number>();
  const auto times = [](const Dense<Number>& left, const Eigen::VectorXcd& right) -> Eigen::VectorXcd {
    return left.leftCols(right.size()) * right;
  };
  const Eigen::VectorXcd vx = times(solver.matrixV(), x);
  const Eigen::VectorXcd error = times(matrix, vx) - times(solver.matrixU(), solver.singularValues().cwiseProduct(x));
  return error.cwiseAbs().maxCoeff() <= kTolerance * solver.singularValues()(0) &&
         std::abs(vx.norm() - 1) <= kTolerance && std::abs(times(solver.matrixU(), x).norm() - 1) <= kTolerance;
}

}  // namespace

int hermitian_eigen(const View& a, const View& values, const View& vectors) {
  if (a.rows() == 0) return 0;
  const Dense<Number> matrix = dense<Number>(a);
  const Eigen::SelfAdjointEigenSolver<Dense<Number>> solver(
      matrix, vectors.rows() != 0 ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) return give_up({values, vectors});
  assign(values, solver.eigenvalues());
  if (vectors.rows() != 0) assign(vectors, solver.eigenvectors());
  return 0;
}

int general_eigen(const View& a, const View& values, const View& vectors) {
  if (a.rows() == 0) return 0;
  const bool wanted = vectors.rows() != 0;
  // Only the real solver gives exact pairs of conjugates.
  return is_complex(a.shape.type)
             ? store_general(Eigen::ComplexEigenSolver<Dense<Number>>(dense<Number>(a), wanted), values, vectors)
             : store_general(Eigen::EigenSolver<Dense<double>>(dense<double>(a), wanted), values, vectors);
}

int singular_values(const View& a, const View& values, const View& u, const View& v) {
  const int64_t least = std::min(a.rows(), a.columns());
  if (least == 0) return 0;
  const unsigned wanted = (u.rows() != 0 && u.columns() > least ? Eigen::ComputeFullU : Eigen::ComputeThinU) |
                          (v.rows() != 0 && v.columns() > least ? Eigen::ComputeFullV : Eigen::ComputeThinV);
  const Dense<Number> matrix = dense<Number>(a);
  Svd solver(matrix, wanted);
  // Eigen 3.4.0 divides and conquers wrongly on a few matrices. Its Jacobi method is much slower, and never does.
  if (solver.info() != Eigen::InvalidInput && !is_right(solver, matrix)) {
    solver.setSwitchSize(std::numeric_limits<int>::max());
    solver.compute(matrix, wanted);
  }
  if (solver.info() != Eigen::Success) return give_up({values, u, v});
  assign(values, solver.singularValues());
  if (u.rows() != 0) assign(u, solver.matrixU());
  if (v.rows() != 0) assign(v, solver.matrixV());
  return 0;
}

}  // namespace wg::preload::libraries
