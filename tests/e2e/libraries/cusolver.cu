// cuSOLVER's dense routines, held against the equations that define their results, and the bugs of its users.
//@ nvcc: -l:libcusolver.so.12
//@ scenarios: cholesky lu qr tridiagonal eigenvalues general_eigenvalues svd awkward_svds x_forms
//@ scenarios: workspace_in_bytes shared_workspace input_after_svd wide_svd not_covered
//@ [not_covered] incomplete: `cusolverDnSsytrf_bufferSize`
#include <cusolverDn.h>

#include "matrices.h"

cusolverDnHandle_t new_handle(cudaStream_t stream = nullptr) {
  cusolverDnHandle_t handle;
  DO(cusolverDnCreate(&handle));
  DO(cusolverDnSetStream(handle, stream));
  return handle;
}

const cusolverDnHandle_t h = new_handle();
constexpr auto kVectors = CUSOLVER_EIG_MODE_VECTOR, kValues = CUSOLVER_EIG_MODE_NOVECTOR;
using Z = cuDoubleComplex;
int lwork;

/// Of the length that the last query gave. It is freed at the end of the call that takes it.
template <class E>
Unwritten<E> work() {
  return Unwritten<E>(std::max(lwork, 1));
}

template <class E>
Matrix positive(int n) {
  const Matrix root = random<E>(n, n);
  return root * op(C, root) + 4.0 * identity(n);
}

SCENARIO(cholesky) {
  OnDevice<int> info(1, 1);
  for (const auto half : {kLower, kUpper}) {
    const Matrix a = positive<Z>(5), b = random<Z>(5, 2);
    OnDevice<Z> factor(a, half), x(b), member(a), y(corner(b, 5, 1));
    DO(cusolverDnZpotrf_bufferSize(h, half, 5, factor, 5, &lwork));
    DO(cusolverDnZpotrf(h, half, 5, factor, 5, work<Z>(), lwork, info));
    const Matrix l = op(half == kLower ? N : C, factor.half(half));
    EXPECT(near(l * op(C, l), a) && info.holds({0}));
    DO(cusolverDnZpotrs(h, half, 5, 2, factor, 5, x, 5, info));
    EXPECT(near(a * x.all(), b));
    DO(cusolverDnZpotrfBatched(h, half, 5, Batch<Z>{member}, 5, info, 1));
    DO(cusolverDnZpotrsBatched(h, half, 5, 1, Batch<Z>{member}, 5, Batch<Z>{y}, 5, info, 1));
    EXPECT(near(y.all(), corner(x.all(), 5, 1)));
    DO(cusolverDnZpotri_bufferSize(h, half, 5, factor, 5, &lwork));
    DO(cusolverDnZpotri(h, half, 5, factor, 5, work<Z>(), lwork, info));
    const Matrix part = factor.half(half);
    EXPECT(near(a * Matrix(5, 5, EACH { return in_half(half, i, j) ? part(i, j) : conj(part(j, i)); }), identity(5)));
  }
  OnDevice<float> indefinite(Matrix(3, 3, EACH { return i != j ? 0 : i == 1 ? -1 : 1; }));
  DO(cusolverDnSpotrf_bufferSize(h, kLower, 3, indefinite, 3, &lwork));
  DO(cusolverDnSpotrf(h, kLower, 3, indefinite, 3, work<float>(), lwork, info));
  EXPECT(info.holds({2}));
}

SCENARIO(lu) {
  OnDevice<int> info(1, 1);
  for (const auto [m, n] : {std::pair(6, 4), {3, 5}, {4, 4}}) {
    const Matrix a = random<float>(m, n, 0.5), b = random<float>(n, 2);
    OnDevice<float> lu(a), x(b);
    OnDevice<int> pivots(std::min(m, n), 1);
    DO(cusolverDnSgetrf_bufferSize(h, m, n, lu, m, &lwork));
    DO(cusolverDnSgetrf(h, m, n, lu, m, work<float>(), pivots, info));
    EXPECT(near(from_lu(lu.all(), pivots.get()), a) && info.holds({0}));
    if (m != n) continue;
    DO(cusolverDnSgetrs(h, T, n, 2, lu, n, pivots, x, n, info));
    EXPECT(near(op(T, a) * x.all(), b));
  }
}

SCENARIO(qr) {
  const Matrix a = random<Z>(5, 3), c = random<Z>(5, 5);
  OnDevice<Z> qr(a), tau(3, 1);
  OnDevice<int> info(1, 1);
  DO(cusolverDnZgeqrf_bufferSize(h, 5, 3, qr, 5, &lwork));
  DO(cusolverDnZgeqrf(h, 5, 3, qr, 5, tau, work<Z>(), lwork, info));
  const Matrix q = q_of(qr.all(), tau.get());
  EXPECT(near(q * triangle(kUpper, qr.all()), a));
  EXPECT(qr.all()(0, 0).imag() == 0 && qr.all()(0, 0).real() * a(0, 0).real() <= 0);  // LAPACK's sign
  for (const auto side : {kLeft, kRight}) {
    for (const auto how : {N, C}) {
      OnDevice<Z> product(c);
      DO(cusolverDnZunmqr_bufferSize(h, side, how, 5, 5, 3, qr, 5, tau, product, 5, &lwork));
      DO(cusolverDnZunmqr(h, side, how, 5, 5, 3, qr, 5, tau, product, 5, work<Z>(), lwork, info));
      EXPECT(near(product.all(), side == kLeft ? op(how, q) * c : c * op(how, q)));
    }
  }
  OnDevice<Z> square(5, 5);  // its last columns are unwritten
  OK(cudaMemcpy(square, qr, 15 * sizeof(Z), kWithin));
  DO(cusolverDnZungqr_bufferSize(h, 5, 5, 3, square, 5, tau, &lwork));
  DO(cusolverDnZungqr(h, 5, 5, 3, square, 5, tau, work<Z>(), lwork, info));
  EXPECT(near(square.all(), q));
}

SCENARIO(tridiagonal) {
  const int n = 5;
  for (const auto half : {kLower, kUpper}) {
    const Matrix a = positive<Z>(n);
    OnDevice<Z> reflections(a), tau(n - 1, 1);
    OnDevice<double> d(n, 1), e(n - 1, 1);
    OnDevice<int> info(1, 1);
    DO(cusolverDnZhetrd_bufferSize(h, half, n, reflections, n, d, e, tau, &lwork));
    DO(cusolverDnZhetrd(h, half, n, reflections, n, d, e, tau, work<Z>(), lwork, info));
    const Matrix stored = reflections.half(half), on = d.all(), off = e.all();
    Matrix q = identity(n);
    for (int k = 0; k < n - 1; ++k) {
      const Matrix v(n, 1, EACH {
        return half == kLower ? (i <= k ? 0 : i == k + 1 ? 1 : stored(i, k)) : (i > k ? 0 : i == k ? 1 : stored(i, k + 1));
      });
      const Matrix reflection = identity(n) + -tau.get()[k] * (v * op(C, v));
      q = half == kLower ? q * reflection : reflection * q;
    }
    EXPECT(near(op(C, q) * a * q, Matrix(n, n, EACH { return i == j ? on(i, 0) : abs(i - j) == 1 ? off(std::min(i, j), 0) : 0; })));
  }
}

bool is_eigensystem(const Matrix& a, const Matrix& values, const Matrix& vectors) {
  for (int k = 1; k < a.rows; ++k) EXPECT(values(k - 1, 0).real() <= values(k, 0).real());
  return near(vectors * diagonal(values, a.rows, a.rows) * op(C, vectors), a) &&
         near(op(C, vectors) * vectors, identity(a.rows));
}

SCENARIO(eigenvalues) {
  OnDevice<int> info(2, 1);
  const Matrix a = positive<float>(6), z = positive<Z>(4);
  OnDevice<float> vectors(a, kUpper), values(6, 1), again(a, kLower), only(6, 1);
  DO(cusolverDnSsyevd_bufferSize(h, kVectors, kUpper, 6, vectors, 6, values, &lwork));
  DO(cusolverDnSsyevd(h, kVectors, kUpper, 6, vectors, 6, values, work<float>(), lwork, info));
  EXPECT(is_eigensystem(a, values.all(), vectors.all()));
  syevjInfo_t settings;
  DO(cusolverDnCreateSyevjInfo(&settings));
  DO(cusolverDnXsyevjSetTolerance(settings, 1e-7));
  DO(cusolverDnSsyevj_bufferSize(h, kValues, kLower, 6, again, 6, only, &lwork, settings));
  DO(cusolverDnSsyevj(h, kValues, kLower, 6, again, 6, only, work<float>(), lwork, info, settings));
  EXPECT(near(only.all(), values.all()));
  OnDevice<Z> both(Matrix(4, 8, EACH { return z(i, j % 4) * double(1 + j / 4); }));
  OnDevice<double> all_values(4, 2);
  DO(cusolverDnZheevjBatched_bufferSize(h, kVectors, kLower, 4, both, 4, all_values, &lwork, settings, 2));
  DO(cusolverDnZheevjBatched(h, kVectors, kLower, 4, both, 4, all_values, work<Z>(), lwork, info, settings, 2));
  const Matrix found = both.all(), w = all_values.all();
  EXPECT(is_eigensystem(2.0 * z, Matrix(4, 1, EACH { return w(i, 1); }), Matrix(4, 4, EACH { return found(i, j + 4); })));
  EXPECT(info.holds({0, 0}));
  DO(cusolverDnDestroySyevjInfo(settings));
}

/// The buffers of an X form.
struct Buffers {
  size_t on_device = 0, on_host = 0;

  Unwritten<char> device() const { return Unwritten<char>(on_device + 1); }
};
#define QUERY(buffers) &(buffers).on_device, &(buffers).on_host
#define GIVE(buffers) (buffers).device(), (buffers).on_device, calloc((buffers).on_host + 1, 1), (buffers).on_host
constexpr auto kDouble = CUDA_R_64F, kComplex = CUDA_C_64F;

SCENARIO(general_eigenvalues) {
  cusolverDnParams_t params;
  DO(cusolverDnCreateParams(&params));
  const int n = 5;
  const Matrix a = random<double>(n, n), z = random<Z>(n, n);
  OnDevice<double> input(a), packed(n, n);
  OnDevice<Z> values(n, 1), complex_input(z), vectors(n, n);
  OnDevice<int> info(1, 1);
  Buffers b;
  DO(cusolverDnXgeev_bufferSize(h, params, kValues, kVectors, n, kDouble, input, n, kComplex, values, kDouble, nullptr, n, kDouble, packed, n, kDouble, QUERY(b)));
  DO(cusolverDnXgeev(h, params, kValues, kVectors, n, kDouble, input, n, kComplex, values, kDouble, nullptr, n, kDouble, packed, n, kDouble, GIVE(b), info));
  const Matrix w = values.all(), p = packed.all();
  const Matrix v(n, n, EACH {
    return w(j, 0).imag() == 0 ? p(i, j) : w(j, 0).imag() > 0 ? p(i, j) + Number(0, 1) * p(i, j + 1) : p(i, j - 1) - Number(0, 1) * p(i, j);
  });
  EXPECT(near(a * v, v * diagonal(w, n, n)) && abs((op(C, v) * v)(0, 0) - 1.0) < 1e-6);
  DO(cusolverDnXgeev_bufferSize(h, params, kValues, kVectors, n, kComplex, complex_input, n, kComplex, values, kComplex, nullptr, n, kComplex, vectors, n, kComplex, QUERY(b)));
  DO(cusolverDnXgeev(h, params, kValues, kVectors, n, kComplex, complex_input, n, kComplex, values, kComplex, nullptr, n, kComplex, vectors, n, kComplex, GIVE(b), info));
  EXPECT(near(z * vectors.all(), vectors.all() * diagonal(values.all(), n, n)));
}

bool is_svd(const Matrix& a, const Matrix& u, const Matrix& values, const Matrix& v) {
  for (int k = 1; k < values.rows; ++k) EXPECT(values(k - 1, 0).real() >= values(k, 0).real());
  return near(u * diagonal(values, u.columns, v.columns) * op(C, v), a) && near(op(C, u) * u, identity(u.columns)) &&
         near(op(C, v) * v, identity(v.columns));
}

SCENARIO(svd) {
  OnDevice<int> info(1, 1);
  for (const char job : {'A', 'S'}) {
    const Matrix a = random<Z>(6, 4);
    OnDevice<Z> input(a), u(6, job == 'A' ? 6 : 4), vt(4, 4);
    OnDevice<double> values(4, 1), rwork(3, 1);
    DO(cusolverDnZgesvd_bufferSize(h, 6, 4, &lwork));
    DO(cusolverDnZgesvd(h, job, job, 6, 4, input, 6, values, u, 6, vt, 4, work<Z>(), lwork, rwork, info));
    EXPECT(is_svd(a, u.all(), values.all(), op(C, vt.all())) && info.holds({0}));
  }
  gesvdjInfo_t settings;
  DO(cusolverDnCreateGesvdjInfo(&settings));
  for (const int econ : {0, 1}) {
    const Matrix a = random<float>(3, 2) * random<float>(2, 5);  // not of full rank
    OnDevice<float> input(a), member(a), u(3, 3), v(5, econ ? 3 : 5), values(3, 1);
    DO(cusolverDnSgesvdj_bufferSize(h, kVectors, econ, 3, 5, input, 3, values, u, 3, v, 5, &lwork, settings));
    DO(cusolverDnSgesvdj(h, kVectors, econ, 3, 5, input, 3, values, u, 3, v, 5, work<float>(), lwork, info, settings));
    EXPECT(is_svd(a, u.all(), values.all(), v.all()));
    if (econ) continue;
    OnDevice<float> other_values(3, 1);
    DO(cusolverDnSgesvdjBatched_bufferSize(h, kVectors, 3, 5, member, 3, other_values, u, 3, v, 5, &lwork, settings, 1));
    DO(cusolverDnSgesvdjBatched(h, kVectors, 3, 5, member, 3, other_values, u, 3, v, 5, work<float>(), lwork, info, settings, 1));
    EXPECT(is_svd(a, u.all(), other_values.all(), v.all()));
  }
}

/// Large enough to be divided and conquered, with repeated and vanishing values.
SCENARIO(awkward_svds) {
  OnDevice<int> info(1, 1);
  for (int round = 0; round < 60; ++round) {
    const int n = 17 + rand() % 30, m = n + rand() % 3, rank = 1 + rand() % n, sparseness = 1 + rand() % 40;
    const Matrix a = round % 3 == 0   ? random<double>(m, rank) * random<double>(rank, n)
                     : round % 3 == 1 ? Matrix(m, n, EACH { return rand() % sparseness == 0; })
                                      : Matrix(m, n, EACH { return i % rank == j % rank || j == i + 1; });
    OnDevice<double> input(a), u(m, m), vt(n, n), values(n, 1), rwork(n, 1);
    DO(cusolverDnDgesvd_bufferSize(h, m, n, &lwork));
    DO(cusolverDnDgesvd(h, 'A', 'A', m, n, input, m, values, u, m, vt, n, work<double>(), lwork, rwork, info));
    EXPECT(is_svd(a, u.all(), values.all(), op(T, vt.all())) && info.holds({0}));
  }
}

SCENARIO(x_forms) {
  cusolverDnParams_t p;
  DO(cusolverDnCreateParams(&p));
  const Matrix a = positive<double>(4), sides = random<double>(4, 2);
  OnDevice<double> factor(a), x(sides), lu(a), y(sides), qr(a), tau(4, 1), vectors(a), batch(a), values(4, 1);
  OnDevice<double> input(a), polar(a), u(4, 4), v(4, 4), inverse(a, kLower);
  OnDevice<int> info(1, 1);
  OnDevice<int64_t> pivots(4, 1);
  Buffers b;
  DO(cusolverDnXpotrf_bufferSize(h, p, kLower, 4, kDouble, factor, 4, kDouble, QUERY(b)));
  DO(cusolverDnXpotrf(h, p, kLower, 4, kDouble, factor, 4, kDouble, GIVE(b), info));
  DO(cusolverDnXpotrs(h, p, kLower, 4, 2, kDouble, factor, 4, kDouble, x, 4, info));
  DO(cusolverDnXgetrf_bufferSize(h, p, 4, 4, kDouble, lu, 4, kDouble, QUERY(b)));
  DO(cusolverDnXgetrf(h, p, 4, 4, kDouble, lu, 4, pivots, kDouble, GIVE(b), info));
  DO(cusolverDnXgetrs(h, p, N, 4, 2, kDouble, lu, 4, pivots, kDouble, y, 4, info));
  EXPECT(near(a * x.all(), sides) && near(a * y.all(), sides));
  DO(cusolverDnXgeqrf_bufferSize(h, p, 4, 4, kDouble, qr, 4, kDouble, tau, kDouble, QUERY(b)));
  DO(cusolverDnXgeqrf(h, p, 4, 4, kDouble, qr, 4, kDouble, tau, kDouble, GIVE(b), info));
  EXPECT(near(q_of(qr.all(), tau.get()) * triangle(kUpper, qr.all()), a));
  DO(cusolverDnXtrtri_bufferSize(h, kLower, CUBLAS_DIAG_NON_UNIT, 4, kDouble, inverse, 4, QUERY(b)));
  DO(cusolverDnXtrtri(h, kLower, CUBLAS_DIAG_NON_UNIT, 4, kDouble, inverse, 4, GIVE(b), info));
  EXPECT(near(inverse.half(kLower) * triangle(kLower, a), identity(4)));
  DO(cusolverDnXsyevd_bufferSize(h, p, kVectors, kLower, 4, kDouble, vectors, 4, kDouble, values, kDouble, QUERY(b)));
  DO(cusolverDnXsyevd(h, p, kVectors, kLower, 4, kDouble, vectors, 4, kDouble, values, kDouble, GIVE(b), info));
  EXPECT(is_eigensystem(a, values.all(), vectors.all()));
  DO(cusolverDnXsyevBatched_bufferSize(h, p, kVectors, kLower, 4, kDouble, batch, 4, kDouble, values, kDouble, QUERY(b), 1));
  DO(cusolverDnXsyevBatched(h, p, kVectors, kLower, 4, kDouble, batch, 4, kDouble, values, kDouble, GIVE(b), info, 1));
  EXPECT(is_eigensystem(a, values.all(), batch.all()));
  DO(cusolverDnXgesvd_bufferSize(h, p, 'O', 'A', 4, 4, kDouble, input, 4, kDouble, values, kDouble, u, 4, kDouble, v, 4, kDouble, QUERY(b)));
  DO(cusolverDnXgesvd(h, p, 'O', 'A', 4, 4, kDouble, input, 4, kDouble, values, kDouble, u, 4, kDouble, v, 4, kDouble, GIVE(b), info));
  EXPECT(is_svd(a, input.all(), values.all(), op(T, v.all())));
  double perturbation = 1;
  DO(cusolverDnXgesvdp_bufferSize(h, p, kVectors, 1, 4, 4, kDouble, polar, 4, kDouble, values, kDouble, u, 4, kDouble, v, 4, kDouble, QUERY(b)));
  DO(cusolverDnXgesvdp(h, p, kVectors, 1, 4, 4, kDouble, polar, 4, kDouble, values, kDouble, u, 4, kDouble, v, 4, kDouble, GIVE(b), info, &perturbation));
  EXPECT(is_svd(a, u.all(), values.all(), v.all()) && perturbation < 1e-6);
}

SCENARIO(workspace_in_bytes) {
  OnDevice<float> a(identity(4));
  OnDevice<int> info(1, 1);
  DO(cusolverDnSpotrf_bufferSize(h, kLower, 4, a, 4, &lwork));
  Unwritten<float> bytes(lwork / sizeof(float));
  cusolverDnSpotrf(h, kLower, 4, a, 4, bytes, lwork, info);  //~ [workspace_in_bytes] out-of-bounds: `work`
}

SCENARIO(shared_workspace) {
  OnDevice<float> a(identity(4)), b(identity(4));
  OnDevice<int> info(2, 1);
  DO(cusolverDnSpotrf_bufferSize(h, kLower, 4, a, 4, &lwork));
  Unwritten<float> shared(lwork);
  cusolverDnSpotrf(new_handle(new_stream()), kLower, 4, a, 4, shared, lwork, info);      //~ [shared_workspace] stream-race
  cusolverDnSpotrf(new_handle(new_stream()), kLower, 4, b, 4, shared, lwork, info + 1);  //~ [shared_workspace] stream-race
}

SCENARIO(input_after_svd) {
  OnDevice<float> a(positive<float>(4)), values(4, 1);
  OnDevice<int> info(1, 1);
  DO(cusolverDnSgesvd_bufferSize(h, 4, 4, &lwork));
  Unwritten<float> space(lwork);
  for (int round = 0; round < 2; ++round)
    cusolverDnSgesvd(h, 'N', 'N', 4, 4, a, 4, values, nullptr, 4, nullptr, 4, space, lwork, nullptr, info);  //~ [input_after_svd] uninitialized-read: `A`
}

SCENARIO(wide_svd) {
  OnDevice<float> a(random<float>(2, 4)), values(2, 1), space(4096, 1);
  OnDevice<int> info(1, 1);
  const auto status = cusolverDnSgesvd(h, 'N', 'N', 2, 4, a, 2, values, nullptr, 2, nullptr, 4, space, 4096, nullptr, info);  //~ [wide_svd] api-error: m >= n
  EXPECT(status == CUSOLVER_STATUS_INVALID_VALUE);
}

SCENARIO(not_covered) { EXPECT(cusolverDnSsytrf_bufferSize(h, 4, nullptr, 4, &lwork) == CUSOLVER_STATUS_NOT_SUPPORTED); }
