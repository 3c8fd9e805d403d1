// Eigen's own classes for LU and QR keep their results in other forms than LAPACK's, so those two are put together
// here from its operations on blocks.
#include "preload/libraries/maths/factors.h"

#include <fmt/core.h>

#include "preload/libraries/maths/dense.h"
// These must come after it.
#include <Eigen/Cholesky>
#include <Eigen/Householder>

namespace wg::preload::libraries {
namespace {

/// Calls `body` with a zero of the type to compute in.
template <class Body>
auto in_type_of(const View& view, Body body) {
  return is_complex(view.shape.type) ? body(Number()) : body(double());
}

View part_of(View view, Half half, Structure structure) {
  view.shape.half = half;
  view.shape.structure = structure;
  return view;
}

/// The same elements, in the opposite order along both axes.
View reversed(View view) {
  Shape& shape = view.shape;
  if (view.bytes != nullptr) view.bytes += (shape.rows - 1) * shape.row_step + (shape.columns - 1) * shape.column_step;
  shape.row_step = -shape.row_step;
  shape.column_step = -shape.column_step;
  shape.half = transformed(shape, Transform::kTranspose).half;
  return view;
}

/// L, if the view holds either L or Lᴴ.
View lower_factor(const View& half) {
  const View factor = part_of(half, half.shape.half, Structure::kTriangular);
  return half.shape.half == Half::kLower ? factor : factor.as(Transform::kAdjoint);
}

/// B = alpha A⁻¹ B, for a lower triangle.
template <class Scalar>
void solve_lower(Number alpha, const View& a, const View& b) {
  Dense<Scalar> x = dense<Scalar>(b);
  dense<Scalar>(a).template triangularView<Eigen::Lower>().solveInPlace(x);
  b.fill([&](int64_t row, int64_t column) { return times(alpha, x(row, column)); });
}

void exchange_rows(const View& b, const View& pivots, bool backwards) {
  for (int64_t step = 0; step < pivots.rows(); ++step) {
    const int64_t row = backwards ? pivots.rows() - 1 - step : step, other = pivots.integer(row) - 1;
    if (other < 0 || other >= b.rows())
      throw BadIndex(fmt::format("pivot {} is {}, but the rows are numbered 1 to {}", row, other + 1, b.rows()));
    for (int64_t column = 0; column < b.columns(); ++column) {
      const Number element = b.get(row, column);
      b.set(row, column, b.get(other, column));
      b.set(other, column, element);
    }
  }
}

/// Rows `first` and below become (I - tau v vᴴ) times themselves, from column `left` on. v is 1, then `tail`.
template <class Scalar>
void reflect(Dense<Scalar>& matrix, int64_t first, int64_t left, const Eigen::VectorX<Scalar>& tail, Scalar tau) {
  std::vector<Scalar> workspace(matrix.cols());
  matrix.bottomRightCorner(matrix.rows() - first, matrix.cols() - left)
      .applyHouseholderOnTheLeft(tail, tau, workspace.data());
}

/// Makes the reflection that leaves one element of the column from row `first` down, and stores it in their place.
/// Gives the factor with which `reflect` applies it, which is the conjugate of LAPACK's.
template <class Scalar>
Scalar make_reflection(Dense<Scalar>& matrix, int64_t first, int64_t column, Eigen::VectorX<Scalar>& tail) {
  const Eigen::VectorX<Scalar> part = matrix.col(column).tail(matrix.rows() - first);
  tail.resize(part.size() - 1);
  Scalar tau;
  double remaining = 0;
  part.makeHouseholder(tail, tau, remaining);
  matrix(first, column) = remaining;
  matrix.col(column).tail(tail.size()) = tail;
  return tau;
}

}  // namespace

void solve_triangular(Number alpha, const View& a, bool on_left, const View& b) {
  if (!on_left) return solve_triangular(alpha, a.as(Transform::kTranspose), true, b.as(Transform::kTranspose));
  if (alpha == 0.0) return b.fill([](int64_t, int64_t) { return Number(); });
  if (a.shape.half == Half::kUpper) return solve_triangular(alpha, reversed(a), true, reversed(b));
  in_type_of(b, [&]<class Scalar>(Scalar) { solve_lower<Scalar>(alpha, a, b); });
}

int singular_place(const View& triangle) {
  for (int place = 0; place < triangle.columns(); ++place) {
    if (triangle.get(place, place) == 0.0) return place + 1;
  }
  return 0;
}

int invert_triangular(const View& a) {
  if (const int place = singular_place(a)) return place;
  const Scratch inverse(a.rows(), a.rows(), is_complex(a.shape.type));
  inverse->fill(identity);
  solve_triangular(1, a, true, *inverse);
  a.copy(*inverse);
  return 0;
}

int factor_lu(const View& a, const View& pivots) {
  return in_type_of(a, [&]<class Scalar>(Scalar) {
    Dense<Scalar> lu = dense<Scalar>(a);
    const auto size_of = [](Scalar x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); };  // as BLAS has it
    int info = 0;
    for (int k = 0; k < std::min(a.rows(), a.columns()); ++k) {
      const int64_t below = a.rows() - k - 1, beyond = a.columns() - k - 1;
      if (pivots.rows() != 0) {
        Eigen::Index largest = 0;
        lu.col(k).tail(below + 1).unaryExpr(size_of).maxCoeff(&largest);
        lu.row(k).swap(lu.row(k + largest));
        pivots.set_integer(k, k + largest + 1);
      }
      const Scalar pivot = lu(k, k);
      if (pivot == 0.0 && info == 0) info = k + 1;
      if (pivot != 0.0) lu.col(k).tail(below) /= pivot;
      lu.bottomRightCorner(below, beyond).noalias() -= lu.col(k).tail(below) * lu.row(k).tail(beyond);
    }
    assign(a, lu);
    return info;
  });
}

void solve_lu(const View& lu, const View& pivots, Transform transform, const View& b) {
  const View lower = part_of(lu, Half::kLower, Structure::kUnitTriangular).as(transform);
  const View upper = part_of(lu, Half::kUpper, Structure::kTriangular).as(transform);
  const bool is_plain = transform == Transform::kNone;
  const Scratch x(b.rows(), b.columns(), is_complex(b.shape.type));
  x->copy(b);
  if (is_plain) exchange_rows(*x, pivots, false);
  solve_triangular(1, is_plain ? lower : upper, true, *x);
  solve_triangular(1, is_plain ? upper : lower, true, *x);
  if (!is_plain) exchange_rows(*x, pivots, true);
  b.copy(*x);
}

int factor_cholesky(const View& a) {
  return in_type_of(a, [&]<class Scalar>(Scalar) {
    Dense<Scalar> factor = dense<Scalar>(lower_factor(a));
    // Eigen::LLT does not say where it failed. This gives -1 if it does not.
    const auto failed = Eigen::internal::llt_inplace<Scalar, Eigen::Lower>::unblocked(factor);
    assign(lower_factor(a), factor);
    return static_cast<int>(failed + 1);
  });
}

void solve_cholesky(const View& factor, const View& b) {
  const Scratch x(b.rows(), b.columns(), is_complex(b.shape.type));
  x->copy(b);
  solve_triangular(1, lower_factor(factor), true, *x);
  solve_triangular(1, lower_factor(factor).as(Transform::kAdjoint), true, *x);
  b.copy(*x);
}

void factor_qr(const View& a, const View& tau) {
  in_type_of(a, [&]<class Scalar>(Scalar) {
    Dense<Scalar> qr = dense<Scalar>(a);
    Eigen::VectorX<Scalar> tail;
    for (int64_t k = 0; k < std::min(a.rows(), a.columns()); ++k) {
      const Scalar factor = make_reflection(qr, k, k, tail);
      reflect(qr, k, k + 1, tail, factor);
      tau.set(k, std::conj(factor));
    }
    assign(a, qr);
  });
}

void apply_q(const View& reflections, const View& tau, bool on_left, Transform transform, const View& c,
             bool from_identity) {
  const bool is_plain = transform == Transform::kNone;
  if (!on_left) {
    return apply_q(reflections, tau, true, is_plain ? Transform::kAdjoint : Transform::kNone, c.as(Transform::kAdjoint),
                   from_identity);
  }
  in_type_of(c, [&]<class Scalar>(Scalar) {
    const Dense<Scalar> vectors = dense<Scalar>(reflections);
    const Dense<Scalar> factors = dense<Scalar>(is_plain ? tau : tau.as(Transform::kAdjoint));
    Dense<Scalar> product = from_identity ? Dense<Scalar>::Identity(c.rows(), c.columns()).eval() : dense<Scalar>(c);
    for (int64_t step = 0; step < tau.rows(); ++step) {
      const int64_t k = is_plain ? tau.rows() - 1 - step : step;
      reflect<Scalar>(product, k, 0, vectors.col(k).tail(c.rows() - k - 1), factors(k));
    }
    assign(c, product);
  });
}

void tridiagonalise(const View& a, const View& diagonal, const View& beside, const View& tau) {
  if (a.shape.half == Half::kUpper)
    return tridiagonalise(reversed(a), reversed(diagonal), reversed(beside), reversed(tau));
  in_type_of(a, [&]<class Scalar>(Scalar) {
    Dense<Scalar> matrix = dense<Scalar>(a);
    Eigen::VectorX<Scalar> tail;
    for (int64_t k = 0; k + 1 < a.rows(); ++k) {
      const Scalar factor = make_reflection(matrix, k + 1, k, tail);
      // The rest is Hermitian, so to reflect its columns is to reflect the rows of its adjoint.
      reflect(matrix, k + 1, k + 1, tail, factor);
      matrix.bottomRightCorner(tail.size() + 1, tail.size() + 1).adjointInPlace();
      reflect(matrix, k + 1, k + 1, tail, factor);
      beside.set(k, matrix(k + 1, k));
      tau.set(k, std::conj(factor));
    }
    diagonal.fill([&](int64_t k, int64_t) { return Number(matrix(k, k)); });
    assign(a, matrix);
  });
}

}  // namespace wg::preload::libraries
