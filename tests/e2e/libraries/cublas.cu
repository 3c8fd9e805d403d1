// cuBLAS against plain loops, and the bugs of its users beside their corrected twins. Every array ends at its last
// element, so a routine that claimed one byte more would be reported.
//@ nvcc: -l:libcublas.so.13
//@ scenarios: gemm gemm_types gemm_batches gemm_groups gemv matrices level1 level1_ex rotations transfers settings
//@ scenarios: refusals unread_operands device_scalars graph ordered_streams host_result_waits
//@ scenarios: swapped_sizes small_leading_dimension long_stride stale_member host_pointer_array unwritten_c
//@ scenarios: unwritten_c_on_device copy_keeps_undefined host_alpha_in_device_mode device_result_in_host_mode
//@ scenarios: stream_never_set late_pointer_array managed_read_too_early in_place same_output misaligned
//@ scenarios: destroyed_handle not_covered overlaps overflows bad_algorithm
//@ [refusals, graph] options: --check memory,init,stream
//@ [not_covered] incomplete: `cublasStpsv`
#include <cublas_v2.h>

#include "buffers.h"

constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, C = CUBLAS_OP_C;
constexpr float kOne = 1, kZero = 0;

cublasHandle_t new_handle(cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST) {
  cublasHandle_t handle;
  DO(cublasCreate(&handle));
  DO(cublasSetPointerMode(handle, mode));
  return handle;
}

const cublasHandle_t h = new_handle(), on_device = new_handle(CUBLAS_POINTER_MODE_DEVICE);

/// `rows` by `columns` after `op`, with `gap` elements between the columns in memory.
struct Shape {
  cublasOperation_t op;
  int rows, columns, gap = 0;

  int ld() const { return (op == N ? rows : columns) + gap; }
  int count() const { return ld() * (op == N ? columns : rows) - gap; }
  int index(int i, int j) const { return op == N ? i + j * ld() : j + i * ld(); }
  Number at(const Number* values, int i, int j) const { return op == C ? conj(values[index(i, j)]) : values[index(i, j)]; }
};

void multiply(Number alpha, Shape a, const Number* as, Shape b, const Number* bs, Number beta, Shape c, Number* cs) {
  for (int i = 0; i < c.rows; ++i) {
    for (int j = 0; j < c.columns; ++j) {
      Number sum = 0;
      for (int l = 0; l < a.columns; ++l) sum += a.at(as, i, l) * b.at(bs, l, j);
      cs[c.index(i, j)] = alpha * sum + beta * cs[c.index(i, j)];
    }
  }
}

/// Where element `i` of a vector of `n` lies.
int place(int i, int n, int increment) { return (increment < 0 ? i + 1 - n : i) * increment; }
int extent(int n, int increment) { return (n - 1) * abs(increment) + 1; }

/// `call` gets the arguments of cublasSgemm after the handle.
template <class In, class Out = In, class Scale = Out, class Call>
void check_gemm(Call call, int m = 11, int n = 6, int k = 5, int gap = 2) {
  const Scale alpha = narrow<Scale>({2, 1}), beta = narrow<Scale>({-1, 2});
  for (const auto on_a : {N, T, C}) {
    for (const auto on_b : {N, T, C}) {
      const Shape a{on_a, m, k, gap}, b{on_b, k, n, gap}, c{N, m, n, gap};
      Buffer<In> as(a.count()), bs(b.count());
      Buffer<Out> cs(c.count());
      DO(call(h, on_a, on_b, m, n, k, &alpha, as.at, a.ld(), bs.at, b.ld(), &beta, cs.at, c.ld()));
      multiply(widen(alpha), a, as.values.data(), b, bs.values.data(), widen(beta), c, cs.values.data());
      EXPECT(cs.matches());
    }
  }
}

SCENARIO(gemm) {
  check_gemm<float>(cublasSgemm);
  check_gemm<float>(cublasSgemm_64, 17, 70, 33);
  check_gemm<double>(cublasDgemm, 1, 1, 1);
  check_gemm<cuComplex>(cublasCgemm);
  check_gemm<cuComplex>(cublasCgemm3m);
  check_gemm<cuDoubleComplex>(cublasZgemm);
  check_gemm<__half>(cublasHgemm);
}

template <class Compute>
auto gemm_ex(cudaDataType in, cudaDataType out, Compute compute) {
  return [=](auto h, auto on_a, auto on_b, int m, int n, int k, auto alpha, auto a, int lda, auto b, int ldb, auto beta,
             auto c, int ldc) {
    return cublasGemmEx(h, on_a, on_b, m, n, k, alpha, a, in, lda, b, in, ldb, beta, c, out, ldc, compute,
                        CUBLAS_GEMM_DEFAULT_TENSOR_OP);
  };
}

SCENARIO(gemm_types) {
  check_gemm<__half>(gemm_ex(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F));
  check_gemm<__half, __half, float>(gemm_ex(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F));
  check_gemm<__half, float>(gemm_ex(CUDA_R_16F, CUDA_R_32F, CUDA_R_32F));
  check_gemm<__nv_bfloat16, __nv_bfloat16, float>(gemm_ex(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F));
  check_gemm<float>(gemm_ex(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32));
  check_gemm<int8_t, int>(gemm_ex(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I), 12, 4, 8, 4);
  check_gemm<cuComplex>(gemm_ex(CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F));
  check_gemm<cuDoubleComplex>(gemm_ex(CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F));
  check_gemm<__half, float>([](auto h, auto on_a, auto on_b, int m, int n, int k, auto alpha, auto a, int lda, auto b,
                               int ldb, auto beta, auto c, int ldc) {
    return cublasSgemmEx(h, on_a, on_b, m, n, k, alpha, a, CUDA_R_16F, lda, b, CUDA_R_16F, ldb, beta, c, CUDA_R_32F, ldc);
  });
}

/// Pointers to `count` arrays that lie `stride` apart.
struct Pointers : Unwritten<float*> {
  Pointers(float* first, int stride, int count) : Unwritten(count) {
    std::vector<float*> all;
    for (int index = 0; index < count; ++index) all.push_back(first + index * stride);
    set(all);
  }
  void** untyped() const { return reinterpret_cast<void**>(at); }
};

__global__ void point(float** pointers, float* first, int stride) {
  pointers[threadIdx.x] = first + threadIdx.x * stride;  //~ [late_pointer_array] stream-race
}

SCENARIO(gemm_batches) {
  const Shape a{T, 3, 4}, b{N, 4, 2}, c{N, 3, 2};
  Buffer<float> as(3 * 12), bs(8), cs(2 * 7 + 6);
  const Pointers ap(as, 12, 3), bp(bs, 0, 3);
  Unwritten<float*> cp(3);
  const auto expect_one_more = [&] {
    for (int i = 0; i < 3; ++i) multiply(1, a, &as.values[i * 12], b, &bs.values[0], 1, c, &cs.values[i * 7]);
    EXPECT(cs.matches());
  };
  const auto f = CUDA_R_32F;
  DO(cublasSgemmStridedBatched(h, T, N, 3, 2, 4, &kOne, as, 4, 12, bs, 4, 0, &kOne, cs, 3, 7, 3));
  expect_one_more();
  DO(cublasGemmStridedBatchedEx_64(h, T, N, 3, 2, 4, &kOne, as, f, 4, 12, bs, f, 4, 0, &kOne, cs, f, 3, 7, 3,
                                   CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  expect_one_more();
  point<<<1, 3>>>(cp, cs, 7);
  DO(cublasSgemmBatched(h, T, N, 3, 2, 4, &kOne, ap, 4, bp, 4, &kOne, cp, 3, 3));
  expect_one_more();
  Buffer<float> one{1.0f};
  DO(cublasGemmBatchedEx(on_device, T, N, 3, 2, 4, one, ap.untyped(), f, 4, bp.untyped(), f, 4, one, (void**)cp.at, f, 3,
                         3, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  expect_one_more();
}

SCENARIO(gemm_groups) {
  Buffer<float> as(27), bs(27), cs(27);
  const Pointers ap(as, 9, 3), bp(bs, 9, 3), cp(cs, 9, 3);
  const cublasOperation_t ops[] = {N, T};
  const int sizes[] = {2, 3}, members[] = {2, 1};
  const float alphas[] = {1, 2}, betas[] = {0, 3};
  DO(cublasSgemmGroupedBatched(h, ops, ops, sizes, sizes, sizes, alphas, ap, sizes, bp, sizes, betas, cp, sizes, 2, members));
  for (int i = 0; i < 3; ++i) {
    const int group = i / 2, n = sizes[group];
    const Shape in{ops[group], n, n};
    multiply(alphas[group], in, &as.values[i * 9], in, &bs.values[i * 9], betas[group], {N, n, n}, &cs.values[i * 9]);
  }
  EXPECT(cs.matches());
}

template <class In, class Out = In, class Call>
void check_gemv(Call call) {
  const Out alpha = narrow<Out>({2, 1}), beta = narrow<Out>({-1, 2});
  for (const auto op : {N, T, C}) {
    const int rows = 9, columns = 4, incx = op == T ? -2 : 1, incy = op == C ? -1 : 3;
    const Shape a{op, rows, columns, 1};
    Buffer<In> as(a.count()), x(extent(columns, incx));
    Buffer<Out> y(extent(rows, incy));
    DO(call(h, op, op == N ? rows : columns, op == N ? columns : rows, &alpha, as.at, a.ld(), x.at, incx, &beta, y.at, incy));
    for (int i = 0; i < rows; ++i) {
      Number& result = y.values[place(i, rows, incy)] *= widen(beta);
      for (int j = 0; j < columns; ++j) result += widen(alpha) * a.at(&as.values[0], i, j) * x.values[place(j, columns, incx)];
    }
    EXPECT(y.matches());
  }
}

SCENARIO(gemv) {
  check_gemv<float>(cublasSgemv);
  check_gemv<double>(cublasDgemv_64);
  check_gemv<cuComplex>(cublasCgemv);
  check_gemv<cuDoubleComplex>(cublasZgemv);
  check_gemv<__half, float>([](auto h, auto op, int m, int n, auto alpha, auto a, int lda, auto x, int incx, auto beta,
                               auto y, int incy) {
    return cublasHSSgemvStridedBatched(h, op, m, n, alpha, a, lda, 0, x, incx, 0, beta, y, incy, 0, 1);
  });
  Buffer<float> as{1, 2, 3, 4}, x{1, 10, 100, 1000}, y(4);
  DO(cublasSgemvStridedBatched(h, N, 2, 2, &kOne, as, 2, 0, x, 1, 2, &kZero, y, 1, 2, 2));
  EXPECT(y.holds({31, 42, 3100, 4200}));
  DO(cublasSgemvBatched(h, N, 2, 2, &kOne, Pointers(as, 0, 2), 2, Pointers(x, 2, 2), -1, &kZero, Pointers(y, 2, 2), 1, 2));
  EXPECT(y.holds({13, 24, 1300, 2400}));
}

SCENARIO(matrices) {
  const Shape a{C, 3, 2, 1}, c{N, 3, 2};
  const cuComplex alpha{1, 2}, beta{0, -1};
  Buffer<cuComplex> as(a.count()), cs(6), x(3), y(2);
  const auto expect = [&](auto element) {
    for (int index = 0; index < 6; ++index) cs.values[index] = element(index % 3, index / 3, cs.values[index]);
    EXPECT(cs.matches());
  };
  DO(cublasCgeam(h, C, N, 3, 2, &alpha, as, a.ld(), &beta, cs, 3, cs, 3));
  expect([&](int i, int j, Number old) { return widen(alpha) * a.at(&as.values[0], i, j) + widen(beta) * old; });
  DO(cublasCgeru(h, 3, 2, &alpha, x, 1, y, 1, cs, 3));
  expect([&](int i, int j, Number old) { return old + widen(alpha) * x.values[i] * y.values[j]; });
  DO(cublasCgerc(h, 3, 2, &alpha, x, -1, y, 1, cs, 3));
  expect([&](int i, int j, Number old) { return old + widen(alpha) * x.values[2 - i] * conj(y.values[j]); });
  DO(cublasCdgmm(h, CUBLAS_SIDE_LEFT, 3, 2, cs, 3, x, 1, cs, 3));
  expect([&](int i, int, Number old) { return old * x.values[i]; });
  DO(cublasCdgmm(h, CUBLAS_SIDE_RIGHT, 3, 2, cs, 3, y, 1, cs, 3));
  expect([&](int, int j, Number old) { return old * y.values[j]; });
}

template <class E, class Real, auto axpy, auto scal, auto swap, auto copy, auto dotc, auto nrm2, auto asum>
void check_level1() {
  for (const int incy : {1, 3, -2}) {
    const int n = 10, incx = 2;
    Buffer<E> x(extent(n, incx)), y(extent(n, incy));
    const E alpha = narrow<E>({2, -1});
    const auto each = [&](auto change) {
      for (int i = 0; i < n; ++i) change(x.values[place(i, n, incx)], y.values[place(i, n, incy)]);
      EXPECT(x.matches() && y.matches());
    };
    DO(axpy(h, n, &alpha, x, incx, y, incy));
    each([&](Number& x, Number& y) { y += widen(alpha) * x; });
    DO(swap(h, n, x, incx, y, incy));
    each([&](Number& x, Number& y) { std::swap(x, y); });
    DO(scal(h, n, &alpha, x, incx));
    each([&](Number& x, Number&) { x *= widen(alpha); });
    E dot;
    Real norm, sum;
    DO(dotc(h, n, x, incx, y, incy, &dot));
    DO(nrm2(h, n, x, incx, &norm));
    DO(asum(h, n, x, incx, &sum));
    Number products = 0, squares = 0, sizes = 0;
    each([&](Number& x, Number& y) { products += conj(x) * y, squares += x * conj(x), sizes += fabs(x.real()) + fabs(x.imag()); });
    EXPECT(widen(dot) == products && norm == Real(sqrt(squares.real())) && sum == sizes.real());
    DO(copy(h, n, x, incx, y, incy));
    each([&](Number& x, Number& y) { y = x; });
  }
}

SCENARIO(level1) {
  check_level1<float, float, cublasSaxpy, cublasSscal, cublasSswap, cublasScopy, cublasSdot, cublasSnrm2, cublasSasum>();
  check_level1<double, double, cublasDaxpy_64, cublasDscal_64, cublasDswap_64, cublasDcopy_64, cublasDdot_64,
               cublasDnrm2_64, cublasDasum_64>();
  check_level1<cuComplex, float, cublasCaxpy, cublasCscal, cublasCswap, cublasCcopy, cublasCdotc, cublasScnrm2, cublasScasum>();
  check_level1<cuDoubleComplex, double, cublasZaxpy, cublasZscal, cublasZswap, cublasZcopy, cublasZdotc, cublasDznrm2,
               cublasDzasum>();

  // By |re| + |im| the second is the largest, although the first is longer. Of equals, the first counts.
  Buffer<cuComplex> z{{5, 0}, {3, -3}, {0, 1}, {-3, 3}, {1, 0}};
  int index[2] = {-1, -1};
  int64_t wide = -1;
  DO(cublasIcamax(h, 5, z, 1, index));
  DO(cublasIcamin_64(h, 5, z, 1, &wide));
  EXPECT(index[0] == 2 && index[1] == -1 && wide == 3);
  DO(cublasIcamax(h, 0, nullptr, 1, index));
  EXPECT(index[0] == 0);
  cuComplex square;
  const float two = 2;
  DO(cublasCsscal(h, 2, &two, z, 1));
  DO(cublasCdotu(h, 2, z, 1, z, 1, &square));
  EXPECT(widen(square) == Number(100, -72));

  Buffer<double> huge{3e300, 4e300};
  double result = -1;
  DO(cublasDnrm2(h, 2, huge, 1, &result));
  EXPECT(fabs(result / 5e300 - 1) < 1e-15);
  DO(cublasDasum(h, 2, huge, -1, &result));
  EXPECT(result == 0);
  Buffer<double> one{1.0};
  DO(cublasDdot(h, 2, huge, 1, one, 0, &result));
  EXPECT(result == 3e300 + 4e300);
}

SCENARIO(level1_ex) {
  const auto half = CUDA_R_16F, single = CUDA_R_32F;
  Buffer<__half> x{3.0f, -4.0f}, y{1.0f, 2.0f};
  const float two = 2;
  __half result;
  int index;
  DO(cublasNrm2Ex(h, 2, x, half, 1, &result, half, single));
  EXPECT(float(result) == 5);
  float sum;
  DO(cublasAsumEx(h, 2, x, half, 1, &sum, single, single));
  EXPECT(sum == 7);
  DO(cublasDotEx(h, 2, x, half, 1, y, half, 1, &result, half, single));
  EXPECT(float(result) == -5);
  DO(cublasIamaxEx(h, 2, x, half, 1, &index));
  EXPECT(index == 2);
  DO(cublasAxpyEx(h, 2, &two, single, x, half, 1, y, half, 1, single));
  DO(cublasScalEx(h, 2, &two, single, x, half, 1, single));
  DO(cublasSwapEx(h, 2, x, half, 1, y, half, 1));
  EXPECT(x.holds({7, -6}) && y.holds({6, -8}));
  DO(cublasCopyEx(h, 2, x, half, 1, y, half, 1));
  EXPECT(y.holds({7, -6}));
}

// A rotation that is made for a pair must turn that pair into (r, 0).
SCENARIO(rotations) {
  for (const auto [first, second] : {std::pair(3.0, 4.0), {-4.0, 3.0}, {0.0, 2.0}, {2.0, 0.0}, {0.0, 0.0}}) {
    Buffer<double> x{first}, y{second};
    double r = first, z = second, c, s;
    DO(cublasDrotg(h, &r, &z, &c, &s));
    DO(cublasDrot(h, 1, x, 1, y, 1, &c, &s));
    EXPECT(x.holds({r}, 1e-14) && y.holds({0}, 1e-14) && fabs(r) == hypot(first, second));
    EXPECT(first != 3 || fabs(z - 1 / 0.6) < 1e-14);

    Buffer<cuDoubleComplex> u{{first, first}}, v{{second, -1}}, a{{first, first}}, b{{second, -1}};
    Unwritten<double> cosine(1);
    Unwritten<cuDoubleComplex> sine(1);
    DO(cublasZrotg(on_device, a, b, cosine, sine));
    DO(cublasZrot(on_device, 1, u, 1, v, 1, cosine, sine));
    EXPECT(u.holds(a.get(), 1e-14) && v.holds({0}, 1e-14));

    for (const double weight : {2.0, 1e-20, 1e20}) {
      Buffer<double> p{first}, q{second};
      double d1 = weight, d2 = 3, x1 = first, parameters[5];
      const double y1 = second, length = d1 * x1 * x1 + d2 * y1 * y1;
      DO(cublasDrotmg(h, &d1, &d2, &x1, &y1, parameters));
      DO(cublasDrotm(h, 1, p, 1, q, 1, parameters));
      EXPECT(p.holds({x1}, 1e-14 * fabs(x1)) && q.holds({0}, 1e-14) && fabs(d1 * x1 * x1 - length) <= 1e-14 * length);
    }
  }
  Buffer<cuComplex> x{{1, 2}}, y{{3, 4}};
  DO(cublasCsrot(h, 1, x, 1, y, 1, &kZero, &kOne));
  EXPECT(x.holds({{3, 4}}) && y.holds({{-1, -2}}));
}

SCENARIO(transfers) {
  const float host[] = {1, 2, 3, 4, 5, 6};
  Buffer<float> device{0, 0, 0, 0, 0};
  float back[4] = {};
  DO(cublasSetMatrix(2, 2, sizeof(float), host, 4, device, 3));
  EXPECT(device.holds({1, 2, 0, 5, 6}));
  DO(cublasGetVector(3, sizeof(float), device, 2, back, 1));
  EXPECT(back[0] == 1 && back[1] == 0 && back[2] == 6);
  const cudaStream_t stream = new_stream();
  DO(cublasSetVectorAsync_64(2, sizeof(float), host + 2, 1, device, 1, stream));
  DO(cublasGetMatrixAsync(2, 2, sizeof(float), device, 3, back, 2, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT(back[0] == 3 && back[1] == 4 && back[2] == 5 && back[3] == 6);
}

SCENARIO(settings) {
  const cudaStream_t stream = new_stream();
  const auto math = cublasMath_t(CUBLAS_TF32_TENSOR_OP_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  Unwritten<char> workspace(1024);
  DO(cublasSetStream(h, stream));
  DO(cublasSetWorkspace(h, workspace, 1024));
  DO(cublasSetMathMode(h, math));
  DO(cublasSetAtomicsMode(h, CUBLAS_ATOMICS_ALLOWED));
  cudaStream_t its_stream;
  cublasMath_t its_math, other_math;
  cublasAtomicsMode_t atomics;
  cublasPointerMode_t mode;
  int version, major;
  DO(cublasGetStream(h, &its_stream));
  DO(cublasGetMathMode(h, &its_math));
  DO(cublasGetMathMode(on_device, &other_math));
  DO(cublasGetAtomicsMode(h, &atomics));
  DO(cublasGetPointerMode(on_device, &mode));
  DO(cublasGetVersion(h, &version));
  DO(cublasGetProperty(MAJOR_VERSION, &major));
  EXPECT(its_stream == stream && its_math == math && other_math == CUBLAS_DEFAULT_MATH);
  EXPECT(atomics == CUBLAS_ATOMICS_ALLOWED && mode == CUBLAS_POINTER_MODE_DEVICE);
  EXPECT(version / 10000 == CUBLAS_VER_MAJOR && major == CUBLAS_VER_MAJOR);
  EXPECT(strcmp(cublasGetStatusName(CUBLAS_STATUS_ALLOC_FAILED), "CUBLAS_STATUS_ALLOC_FAILED") == 0);
}

SCENARIO(refusals) {
  constexpr auto kInvalid = CUBLAS_STATUS_INVALID_VALUE, kUnsupported = CUBLAS_STATUS_NOT_SUPPORTED;
  Buffer<float> a(16), c(16);
  float host[4];
  EXPECT(cublasSscal(nullptr, 4, &kOne, c, 1) == CUBLAS_STATUS_NOT_INITIALIZED);
  EXPECT(cublasSgemm(h, N, N, -1, 2, 2, &kOne, a, 2, a, 2, &kOne, c, 2) == kInvalid);
  EXPECT(cublasSgemm(h, cublasOperation_t('n'), N, 2, 2, 2, &kOne, a, 2, a, 2, &kOne, c, 2) == kInvalid);
  EXPECT(cublasSgemm(h, N, T, 2, 3, 2, &kOne, a, 2, a, 2, &kOne, c, 2) == kInvalid);
  EXPECT(cublasSgemm(h, N, N, 0, 2, 2, &kOne, a, 0, a, 2, &kOne, c, 1) == kInvalid);
  EXPECT(cublasSgemm(h, N, N, 2, 2, 2, nullptr, a, 2, a, 2, &kOne, c, 2) == kInvalid);
  EXPECT(cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kOne, c, 2, 4, -1) == kInvalid);
  EXPECT(cublasSger(h, 2, 2, &kOne, a, 0, a, 1, c, 2) == kInvalid);
  EXPECT(cublasSgeam(h, T, N, 2, 2, &kOne, c, 2, &kOne, a, 2, c, 2) == kInvalid);
  EXPECT(cublasGetVector(4, 0, a, 1, host, 1) == kInvalid);
  DO(cublasSetWorkspace(h, a + 1, 16));
  EXPECT(cublasSetPointerMode(h, cublasPointerMode_t(2)) == kInvalid);
  const auto with = [&](auto call) { return call(h, N, N, 2, 2, 2, &kOne, a.at, 2, a.at, 2, &kOne, c.at, 2); };
  EXPECT(with(gemm_ex(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_16F)) == kUnsupported);
  EXPECT(with(gemm_ex(CUDA_R_32F, CUDA_R_16F, CUBLAS_COMPUTE_32F)) == kUnsupported);
  EXPECT(with(gemm_ex(CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F)) == kUnsupported);
  EXPECT(with(gemm_ex(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I)) == kUnsupported);
  EXPECT(c.matches());
}

SCENARIO(unread_operands) {
  Buffer<float> a{1, 2, 3, 4}, nans{NAN, NAN, NAN, NAN};
  Unwritten<float> c(4), transposed(4);
  const float two = 2;
  for (float* output : {c.at, nans.at}) DO(cublasSgemm(h, N, N, 2, 2, 2, &kOne, a, 2, a, 2, &kZero, output, 2));
  EXPECT(c.holds({7, 10, 15, 22}) && nans.holds({7, 10, 15, 22}));
  DO(cublasSgemm(h, N, N, 2, 2, 2, &kZero, nullptr, 2, nullptr, 2, &two, c, 2));
  DO(cublasSgemm(h, N, N, 2, 2, 0, &kOne, nullptr, 2, nullptr, 1, &two, c, 2));
  DO(cublasSgemm(h, N, N, 0, 2, 2, &kOne, nullptr, 1, nullptr, 2, &two, nullptr, 1));
  DO(cublasSgemv(h, N, 2, 0, &kOne, nullptr, 2, nullptr, 1, &two, c, 1));
  EXPECT(c.holds({28, 40, 60, 88}));
  DO(cublasSgeam(h, T, N, 2, 2, &kOne, a, 2, &kZero, nullptr, 2, transposed, 2));
  EXPECT(transposed.holds({1, 3, 2, 4}));
}

__global__ void put(float* at, float value) {
  at[threadIdx.x] = value;  //~ [stream_never_set] stream-race
}

// The scalars are read when the routine runs, and a beta of 0 excuses C there too.
SCENARIO(device_scalars) {
  Buffer<float> a{1, 2, 3, 4};
  Unwritten<float> alpha(1), beta(1), c(4), nothing(1);
  put<<<1, 1>>>(beta, 0);
  DO(cublasSasum(on_device, 4, a, 1, alpha));
  DO(cublasSgemm(on_device, N, N, 2, 2, 2, alpha, a, 2, a, 2, beta, c, 2));
  DO(cublasSdot(on_device, 0, nullptr, 1, nullptr, 1, nothing));
  EXPECT(c.holds({70, 100, 150, 220}) && nothing.holds({0}));
}

// A scalar on the host is captured by value, and one on the device by its address.
SCENARIO(graph) {
  Buffer<float> x{1.0f}, factor{3.0f};
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  float alpha = 2;
  DO(cublasSetStream(h, stream));
  DO(cublasSetStream(on_device, stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  DO(cublasSscal(h, 1, &alpha, x, 1));
  DO(cublasSscal(on_device, 1, factor, x, 1));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  alpha = 100;
  OK(cudaGraphLaunch(executable, stream));
  put<<<1, 1, 0, stream>>>(factor, 5);
  OK(cudaGraphLaunch(executable, stream));
  EXPECT(x.holds({2 * 3 * 2 * 5}));

  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT(cublasSasum(h, 1, x, 1, &alpha) == CUBLAS_STATUS_INTERNAL_ERROR);
  EXPECT(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated);
}

// Two streams share the rows of one matrix, and destroying a handle waits for both.
SCENARIO(ordered_streams) {
  Buffer<float> a{1, 2, 3, 4}, c(4);
  for (const int row : {0, 1}) {
    const cudaStream_t stream = new_stream();
    DO(cublasSetStream(h, stream));
    put<<<1, 1, 0, stream>>>(c + row, 100);
    put<<<1, 1, 0, stream>>>(c + row + 2, 200);
    DO(cublasSgemm(h, N, N, 1, 2, 2, &kOne, a + row, 2, a, 2, &kOne, c + row, 2));
  }
  DO(cublasDestroy(h));
  float found[4];
  OK(cudaMemcpy(found, c, sizeof found, kToHost));
  EXPECT(found[0] == 107 && found[1] == 110 && found[2] == 215 && found[3] == 222);
}

SCENARIO(host_result_waits) {
  float* x;
  OK(cudaMallocManaged(&x, 6 * sizeof *x));
  const cudaStream_t stream = new_stream();
  DO(cublasSetStream(h, stream));
  x[5] = 3;
  put<<<1, 4, 0, stream>>>(x, 2);
  DO(cublasSscal(h, 4, x + 5, x, 1));
  DO(cublasSasum(h, 4, x, 1, x + 4));
  EXPECT(x[0] == 6 && x[4] == 24);
  OK(cudaFree(x));
}

SCENARIO(swapped_sizes) {
  Buffer<float> a(4 * 2), b(2 * 3), c(4 * 3);
  cublasSgemm(h, N, N, 4, 3, 2, &kOne, a, 4, b, 3, &kZero, c, 4);  //~ [swapped_sizes] out-of-bounds: `B` is at fault
}

SCENARIO(small_leading_dimension) {
  Buffer<float> a(4 * 2), b(2 * 3), c(4 * 3);
  cublasSgemm(h, N, N, 4, 3, 2, &kOne, a, 2, b, 2, &kZero, c, 4);  //~ [small_leading_dimension] api-error: `cublasSgemm` failed with CUBLAS_STATUS_INVALID_VALUE: `lda` is 2, but must be at least 4
}

SCENARIO(long_stride) {
  Buffer<float> a(8), c(8);
  cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kZero, c, 2, 4 * sizeof(float), 2);  //~ [long_stride] out-of-bounds: `C` is at fault
}

SCENARIO(stale_member) {
  Buffer<float> a(4), c(4);
  Unwritten<float*> outputs(2);
  outputs.set({c, Unwritten<float>(4)});
  const Pointers inputs(a, 0, 2);
  cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, outputs, 2, 2);  //~ [stale_member] use-after-free: `Carray[1]`
}

SCENARIO(host_pointer_array) {
  Buffer<float> a(4), c(4);
  const Pointers inputs(a, 0, 1);
  cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, &c.at, 2, 1);  //~ [host_pointer_array] out-of-bounds: a host pointer for `Carray`
}

SCENARIO(unwritten_c) {
  Buffer<float> a(4);
  Unwritten<float> c(4);
  cublasSgemm(h, N, N, 2, 2, 2, &kOne, a, 2, a, 2, &kOne, c, 2);  //~ [unwritten_c] uninitialized-read: as `C`
  c.get();
}

SCENARIO(unwritten_c_on_device) {
  Buffer<float> a(4), one{1.0f};
  Unwritten<float> c(4);
  cublasSgemm(on_device, N, N, 2, 2, 2, one, a, 2, a, 2, one, c, 2);  //~ [unwritten_c_on_device] uninitialized-read: as `C`
}

SCENARIO(copy_keeps_undefined) {
  Unwritten<float> x(8), y(4);
  float sum;
  put<<<1, 4>>>(x, 1);
  DO(cublasScopy(h, 4, x, 2, y, 1));
  DO(cublasSasum(h, 2, y, 1, &sum));
  cublasSasum(h, 4, y, 1, &sum);  //~ [copy_keeps_undefined] uninitialized-read: 2 of the 4
}

SCENARIO(host_alpha_in_device_mode) {
  Buffer<float> x(4);
  cublasSscal(on_device, 4, &kOne, x, 1);  //~ [host_alpha_in_device_mode] out-of-bounds: a host pointer for `alpha`
}

SCENARIO(device_result_in_host_mode) {
  Buffer<float> x(4), result(1);
  cublasSnrm2(h, 4, x, 1, result);  //~ [device_result_in_host_mode] api-error: CUBLAS_POINTER_MODE_DEVICE
}

SCENARIO(stream_never_set) {
  Buffer<float> x(4);
  put<<<1, 4, 0, new_stream()>>>(x, 1);
  cublasSscal(h, 4, &kOne, x, 1);  //~ [stream_never_set] stream-race: `cublasSetStream` was never called
}

SCENARIO(late_pointer_array) {
  Buffer<float> a(4), c(4);
  const Pointers inputs(a, 0, 1), outputs(c, 0, 1);
  point<<<1, 1, 0, new_stream()>>>(outputs, c, 0);
  cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, outputs, 2, 1);
}

SCENARIO(managed_read_too_early) {
  float* c;
  OK(cudaMallocManaged(&c, 4 * sizeof *c));
  Buffer<float> a(4);
  const Pointers inputs(a, 0, 1), outputs(c, 0, 1);
  DO(cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, outputs, 2, 1));
  volatile float early = c[0];  //~ [managed_read_too_early] stream-race: `cublasSgemmBatched`
  OK(cudaFree(c));
}

SCENARIO(in_place) {
  Buffer<float> a(4), b(4);
  cublasSgemm(h, N, N, 2, 2, 2, &kOne, a, 2, b, 2, &kZero, b, 2);  //~ [in_place] api-error: `C` is also its input `B`
}

SCENARIO(same_output) {
  Buffer<float> a(8), c(4);
  cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kOne, c, 2, 0, 2);  //~ [same_output] api-error: the stride of `C` is 0
}

SCENARIO(overlaps) {
  Buffer<float> a(8), c(8);
  // The upper and lower halves of one matrix interleave, and share nothing.
  DO(cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kOne, c, 4, 2, 2));
  DO(cublasSgemm(h, N, N, 2, 2, 2, &kOne, c, 4, a, 2, &kZero, c + 2, 4));
  cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kOne, c, 2, 2, 2);  //~ [overlaps] api-error: the stride of `C` is 2
  cublasSgemm(h, N, N, 2, 2, 2, &kOne, c, 2, a, 2, &kZero, c + 3, 2);  //~ [overlaps] api-error: `C` overlaps its input `A`
  Unwritten<float*> inputs(2), outputs(2);
  inputs.set({a, a + 4});
  outputs.set({c + 3, c});
  cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, outputs, 2, 2);  //~ [overlaps] api-error: two matrices of `Carray`
}

// As on an H200: the true sums are 0, but their parts do not fit.
SCENARIO(overflows) {
  float sum;
  DO(cublasSdot(h, 2, Buffer<float>{3e38f, -3e38f}, 1, Buffer<float>{2.f, 2.f}, 1, &sum));
  EXPECT(std::isnan(sum));
  Unwritten<__half> row(64), column(64), out(1);
  std::vector<__half> values(64, __half(200.f));
  column.set(values);
  std::fill_n(values.begin() + 32, 32, __half(-200.f));
  row.set(values);
  const __half one = 1.f, zero = 0.f;
  DO(cublasHgemm(h, N, N, 1, 1, 64, &one, row, 1, column, 64, &zero, out, 1));
  EXPECT(std::isinf(out.get()[0].real()));
}

SCENARIO(bad_algorithm) {
  Buffer<float> a(4), c(4);
  constexpr auto F = CUDA_R_32F;
  cublasGemmEx(h, N, N, 2, 2, 2, &kOne, a, F, 2, a, F, 2, &kZero, c, F, 2, CUBLAS_COMPUTE_32F, cublasGemmAlgo_t(77));  //~ [bad_algorithm] api-error: `algo`
}

SCENARIO(misaligned) {
  Buffer<float> floats(5);
  double sum;
  cublasDasum(h, 2, reinterpret_cast<double*>(floats + 1), 1, &sum);  //~ [misaligned] misaligned: 8-byte
}

SCENARIO(destroyed_handle) {
  Buffer<float> x(4);
  DO(cublasDestroy(h));
  cublasSscal(h, 4, &kOne, x, 1);  //~ [destroyed_handle] api-error: the cuBLAS handle has been destroyed
}

SCENARIO(not_covered) {
  Buffer<float> a(4), b(4);
  EXPECT(cublasStpsv(h, CUBLAS_FILL_MODE_LOWER, N, CUBLAS_DIAG_UNIT, 2, a, b, 1) == CUBLAS_STATUS_NOT_SUPPORTED);
}
