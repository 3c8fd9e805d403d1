// cuBLAS's triangular, symmetric and batched routines. The half that a routine must not touch is left unwritten.
//@ nvcc: -l:libcublas.so.13
//@ scenarios: triangular symmetric rank_updates lu_batches qr_batches halves_on_two_streams
//@ scenarios: wrong_half other_half_stays_unwritten pivots_from_zero short_pivots
#include "matrices.h"

const cublasHandle_t h = [] {
  cublasHandle_t handle;
  DO(cublasCreate(&handle));
  return handle;
}();

template <class E, class Trsm, class Batched, class Trmm, class Trsv, class Trmv>
void check_triangular(Trsm trsm, Batched batched, Trmm trmm, Trsv trsv, Trmv trmv) {
  const int m = 5, n = 3;
  const E alpha = narrow<E>({2, -1});
  for (int bits = 0; bits < 24; ++bits) {
    const auto side = cublasSideMode_t(bits & 1);
    const auto half = cublasFillMode_t(bits >> 1 & 1);
    const auto unit = cublasDiagType_t(bits >> 2 & 1);
    const auto how = cublasOperation_t(bits >> 3);
    const int k = side == kLeft ? m : n;
    const Matrix stored = random<E>(k, k, 9), a = op(how, triangle(half, stored, unit)), b = random<E>(m, n);
    const auto times_a = [&](const Matrix& x) { return side == kLeft ? a * x : x * a; };
    OnDevice<E> da(stored, half, unit), x(b), y(b), db(b), product(m, n);
    DO(trsm(h, side, half, how, unit, m, n, &alpha, da, k, x, m));
    EXPECT(near(times_a(x.all()), widen(alpha) * b));
    DO(batched(h, side, half, how, unit, m, n, &alpha, Batch<E>{da}, k, Batch<E>{y}, m, 1));
    EXPECT(near(y.all(), x.all()));
    DO(trmm(h, side, half, how, unit, m, n, &alpha, da, k, db, m, product, m));
    EXPECT(near(product.all(), widen(alpha) * times_a(b)));
    const Matrix v = random<E>(k, 1);
    OnDevice<E> dv(v);
    DO(trmv(h, half, how, unit, k, da, k, dv, 1));
    EXPECT(near(dv.all(), a * v));
    DO(trsv(h, half, how, unit, k, da, k, dv, 1));
    EXPECT(near(dv.all(), v));
  }
}

SCENARIO(triangular) {
  check_triangular<float>(cublasStrsm, cublasStrsmBatched, cublasStrmm, cublasStrsv, cublasStrmv);
  check_triangular<cuDoubleComplex>(cublasZtrsm_64, cublasZtrsmBatched, cublasZtrmm, cublasZtrsv, cublasZtrmv);
}

template <class E, class Symm, class Symv>
void check_symmetric(cublasOperation_t mirror, Symm symm, Symv symv) {
  const E alpha = narrow<E>({2, -1}), beta = narrow<E>({-1, 3});
  for (const auto half : {kLower, kUpper}) {
    const Matrix root = random<E>(4, 4), a = root + op(mirror, root);
    const Matrix b = random<E>(4, 3), c = random<E>(4, 3);
    OnDevice<E> da(a, half), db(b), left(c), dbt(op(T, b)), right(op(T, c)), y(corner(c, 4, 1));
    DO(symm(h, kLeft, half, 4, 3, &alpha, da, 4, db, 4, &beta, left, 4));
    DO(symm(h, kRight, half, 3, 4, &alpha, da, 4, dbt, 3, &beta, right, 3));
    DO(symv(h, half, 4, &alpha, da, 4, db, 1, &beta, y, 1));
    EXPECT(near(left.all(), widen(alpha) * (a * b) + widen(beta) * c));
    EXPECT(near(right.all(), widen(alpha) * (op(T, b) * a) + widen(beta) * op(T, c)));
    EXPECT(near(y.all(), corner(left.all(), 4, 1)));
  }
}

SCENARIO(symmetric) {
  check_symmetric<double>(T, cublasDsymm, cublasDsymv);
  check_symmetric<cuComplex>(T, cublasCsymm, cublasCsymv);
  check_symmetric<cuComplex>(C, cublasChemm, cublasChemv);
}

template <class E, class Weight, class Rk, class R2k, class R, class R2>
void check_updates(cublasOperation_t mirror, Rk rk, R2k r2k, R r, R2 r2) {
  const E alpha = narrow<E>({2, -1});
  const Weight weight = narrow<Weight>({3, 1}), beta = narrow<Weight>({-1, 2});
  const Number twin = mirror == C ? conj(widen(alpha)) : widen(alpha);
  for (const auto half : {kLower, kUpper}) {
    const Matrix a = random<E>(4, 3), b = random<E>(4, 3), root = random<E>(4, 4), c = root + op(mirror, root);
    const auto square = [&](const Matrix& x) { return widen(weight) * (x * op(mirror, x)); };
    const auto both = [&](const Matrix& x, const Matrix& y) {
      return widen(alpha) * (x * op(mirror, y)) + twin * (y * op(mirror, x));
    };
    for (const auto how : {N, mirror}) {
      OnDevice<E> da(op(how, a)), db(op(how, b)), one(c, half), two(c, half);
      DO(rk(h, half, how, 4, 3, &weight, da, da.rows, &beta, one, 4));
      DO(r2k(h, half, how, 4, 3, &alpha, da, da.rows, db, db.rows, &beta, two, 4));
      EXPECT(near(one.half(half), triangle(half, square(a) + widen(beta) * c)));
      EXPECT(near(two.half(half), triangle(half, both(a, b) + widen(beta) * c)));
    }
    const Matrix x = corner(a, 4, 1), y = corner(b, 4, 1);
    OnDevice<E> dx(x), dy(y), sum(c, half);
    DO(r(h, half, 4, &weight, dx, 1, sum, 4));
    DO(r2(h, half, 4, &alpha, dx, 1, dy, 1, sum, 4));
    EXPECT(near(sum.half(half), triangle(half, c + square(x) + both(x, y))));
  }
}

SCENARIO(rank_updates) {
  check_updates<float, float>(T, cublasSsyrk, cublasSsyr2k, cublasSsyr, cublasSsyr2);
  check_updates<cuComplex, cuComplex>(T, cublasCsyrk, cublasCsyr2k, cublasCsyr, cublasCsyr2);
  check_updates<cuDoubleComplex, double>(C, cublasZherk, cublasZher2k, cublasZher, cublasZher2);
}

SCENARIO(lu_batches) {
  using E = cuComplex;
  const Matrix a = random<E>(4, 4), singular(4, 4, EACH { return j == 2 ? 0 : a(i, j); }), b = random<E>(4, 2);
  OnDevice<E> lu(a), other(singular), whole(a), inverse(4, 4), direct(4, 4);
  OnDevice<int> pivots(4, 2), infos(2, 1);
  DO(cublasCgetrfBatched(h, 4, Batch<E>{lu, other}, 4, pivots, infos, 2));
  EXPECT(near(from_lu(lu.all(), pivots.get()), a) && infos.holds({0, 3}));
  for (const auto how : {N, T, C}) {
    OnDevice<E> x(b);
    int info = 7;
    DO(cublasCgetrsBatched(h, how, 4, 2, Batch<E>{lu}, 4, pivots, Batch<E>{x}, 4, &info, 1));
    EXPECT(info == 0 && near(op(how, a) * x.all(), b));
  }
  DO(cublasCgetriBatched(h, 4, Batch<E>{lu}, 4, pivots, Batch<E>{inverse}, 4, infos, 1));
  DO(cublasCmatinvBatched(h, 4, Batch<E>{whole}, 4, Batch<E>{direct}, 4, infos, 1));
  EXPECT(near(a * inverse.all(), identity(4)) && near(direct.all(), inverse.all()));
}

SCENARIO(qr_batches) {
  using E = cuDoubleComplex;
  const Matrix a = random<E>(5, 3), x = random<E>(3, 2);
  OnDevice<E> qr(a), tau(3, 1), again(a), c(a * x);
  OnDevice<int> infos(1, 1);
  int info = 7;
  DO(cublasZgeqrfBatched(h, 5, 3, Batch<E>{qr}, 5, Batch<E>{tau}, &info, 1));
  EXPECT(info == 0 && near(q_of(qr.all(), tau.get()) * triangle(kUpper, qr.all()), a));
  DO(cublasZgelsBatched(h, N, 5, 3, 2, Batch<E>{again}, 5, Batch<E>{c}, 5, &info, infos, 1));
  EXPECT(near(corner(c.all(), 3, 2), x) && infos.holds({0}));
}

SCENARIO(halves_on_two_streams) {
  OnDevice<float> a(random<float>(4, 4, 9)), x(random<float>(4, 1));
  fill<<<1, 3, 0, new_stream()>>>(a + 12, 1);  // above the diagonal
  DO(cublasStrsv(h, kLower, N, CUBLAS_DIAG_NON_UNIT, 4, a, 4, x, 1));
  OK(cudaDeviceSynchronize());
}

SCENARIO(wrong_half) {
  OnDevice<float> a(random<float>(4, 4, 9), kLower), x(random<float>(4, 1));
  cublasStrsv(h, kUpper, N, CUBLAS_DIAG_NON_UNIT, 4, a, 4, x, 1);  //~ [wrong_half] uninitialized-read: `A`
}

SCENARIO(other_half_stays_unwritten) {
  OnDevice<float> a(random<float>(4, 2)), c(4, 4);
  DO(cublasSsyrk(h, kLower, N, 4, 2, &kOne, a, 4, &kZero, c, 4));
  cublasSscal(h, 16, &kOne, c, 1);  //~ [other_half_stays_unwritten] uninitialized-read
}

SCENARIO(pivots_from_zero) {
  OnDevice<float> lu(identity(2)), x(identity(2));
  Buffer<int> pivots{0, 1};
  const Batch<float> factors{lu}, sides{x};
  int info;
  cublasSgetrsBatched(h, N, 2, 2, factors, 2, pivots, sides, 2, &info, 1);  //~ [pivots_from_zero] out-of-bounds: pivot 0 is 0
}

SCENARIO(short_pivots) {
  OnDevice<float> one(identity(4)), two(identity(4));
  OnDevice<int> pivots(4, 1), infos(2, 1);
  const Batch<float> both{one, two};
  cublasSgetrfBatched(h, 4, both, 4, pivots, infos, 2);  //~ [short_pivots] out-of-bounds: `PivotArray`
}
