// cuBLAS's routines on matrices, against plain loops.
//@ nvcc: -l:libcublas.so.13
//@ scenarios: gemm gemm_types gemm_batches gemm_groups gemv matrices unread_operands overflows
#include "blas.h"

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

__global__ void point(float** pointers, float* first, int stride) {
  pointers[threadIdx.x] = first + threadIdx.x * stride;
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
