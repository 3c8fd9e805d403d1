// Factorisations and solves, in double precision, with LAPACK's forms for their results. Those that can fail give
// LAPACK's `info`: 0, or the place, counted from 1, at which they did.
#pragma once

#include "preload/libraries/routines/array.h"

namespace wg::preload::libraries {

/// B = alpha A⁻¹ B, or B = alpha B A⁻¹, for a triangular A.
void solve_triangular(Number alpha, const View& a, bool on_left, const View& b);
/// In place.
int invert_triangular(const View& a);

/// P A = L U, in place. With no `pivots`, no rows are exchanged.
int factor_lu(const View& a, const View& pivots);
/// B = op(A)⁻¹ B, from the results of `factor_lu`. Throws BadIndex for a pivot that names no row.
void solve_lu(const View& lu, const View& pivots, Transform transform, const View& b);
/// The first zero on the diagonal.
int singular_place(const View& triangle);

/// The half of a Hermitian matrix becomes its Cholesky factor.
int factor_cholesky(const View& a);
/// B = A⁻¹ B, from A's factor.
void solve_cholesky(const View& factor, const View& b);

/// A = Q R in place, with Q as Householder reflections below the diagonal and in `tau`.
void factor_qr(const View& a, const View& tau);
/// C = op(Q) C, or C = C op(Q). It may be the same matrix as `reflections`, and with `from_identity` is not read.
void apply_q(const View& reflections, const View& tau, bool on_left, Transform transform, const View& c,
             bool from_identity = false);
/// A Hermitian matrix becomes the reflections that make it tridiagonal.
void tridiagonalise(const View& a, const View& diagonal, const View& beside, const View& tau);

// These leave out a result that has no elements. Each may overwrite A with one, and gives NaNs if it fails.

/// The values rise.
int hermitian_eigen(const View& a, const View& values, const View& vectors);
/// For a real A, `values` may be real: all real parts, then all imaginary ones. Real `vectors` hold those of a
/// conjugate pair as a real and an imaginary column.
int general_eigen(const View& a, const View& values, const View& vectors);
/// A = U S Vᴴ. U and V may be square, or have only a column for each value.
int singular_values(const View& a, const View& values, const View& u, const View& v);

}  // namespace wg::preload::libraries
