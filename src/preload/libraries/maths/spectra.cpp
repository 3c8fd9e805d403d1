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
  if (a.rows() < a.columns()) return singular_values(a.as(Transform::kAdjoint), values, v, u);
  const int64_t n = a.columns();
  if (n == 0) return 0;
  // With A = Q R, only the square R needs the rotations.
  const Scratch qr(a.rows(), n, is_complex(a.shape.type)), tau(n, 1, true);
  qr->copy(a);
  factor_qr(*qr, *tau);
  View r = *qr;
  r.shape.rows = n;
  r.shape.half = Half::kUpper;
  const Eigen::JacobiSVD<Dense<Number>, Eigen::NoQRPreconditioner> solver(
      dense<Number>(r), (u.rows() != 0 ? Eigen::ComputeFullU : 0) | (v.rows() != 0 ? Eigen::ComputeFullV : 0));
  if (solver.info() != Eigen::Success) return give_up({values, u, v});
  assign(values, solver.singularValues());
  if (v.rows() != 0) assign(v, solver.matrixV());
  if (u.rows() == 0) return 0;
  const Scratch left(u.rows(), u.columns(), is_complex(a.shape.type));
  left->fill([&](int64_t i, int64_t j) { return i < n && j < n ? solver.matrixU()(i, j) : identity(i, j); });
  apply_q(*qr, *tau, true, Transform::kNone, *left);
  u.copy(*left);
  return 0;
}

}  // namespace wg::preload::libraries
