// cuBLASLt's products, with their epilogues and scales, against plain loops, and the bugs of its users.
//@ nvcc: -l:libcublasLt.so.13 -l:libcublas.so.13
//@ scenarios: orders batches forward gradients alpha_vector fp8 fp8_vectors fp8_blocks integers transform questions
//@ scenarios: bias_for_columns unwritten_scale late_bias sizes_differ fp8_not_transposed
#include <cublasLt.h>
#include <cuda_fp8.h>

#include "matrices.h"

const cublasLtHandle_t h = [] {
  cublasLtHandle_t handle;
  DO(cublasLtCreate(&handle));
  return handle;
}();

using Fp8 = __nv_fp8_e4m3;
using Bf16 = __nv_bfloat16;

template <class E>
constexpr cudaDataType kType = std::is_same_v<E, float>    ? CUDA_R_32F
                               : std::is_same_v<E, Bf16>   ? CUDA_R_16BF
                               : std::is_same_v<E, Fp8>    ? CUDA_R_8F_E4M3
                               : std::is_same_v<E, int8_t> ? CUDA_R_8I
                                                           : CUDA_R_32I;

struct Layout {
  template <class E>
  Layout(const OnDevice<E>& matrix) : at(matrix.at) {
    DO(cublasLtMatrixLayoutCreate(&layout, kType<E>, matrix.rows, matrix.columns, matrix.rows));
  }
  template <class Value>
  Layout& set(cublasLtMatrixLayoutAttribute_t which, Value value) {
    DO(cublasLtMatrixLayoutSetAttribute(layout, which, &value, sizeof value));
    return *this;
  }
  /// The same bytes, as the transposed matrix by rows.
  Layout& by_rows(uint64_t rows, uint64_t columns) {
    return set(CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW).set(CUBLASLT_MATRIX_LAYOUT_ROWS, rows).set(CUBLASLT_MATRIX_LAYOUT_COLS, columns);
  }
  /// Its columns are those of `count` members, one after the other.
  Layout& batch(int count, int64_t rows, uint64_t columns) {
    return set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, count).set(CUBLASLT_MATRIX_LAYOUT_COLS, columns).set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, rows * int64_t(columns));
  }

  void* at;
  cublasLtMatrixLayout_t layout;
};

#define SET(name, value) set(CUBLASLT_MATMUL_DESC_##name, value)

struct Product {
  explicit Product(cublasComputeType_t compute = CUBLAS_COMPUTE_32F, cudaDataType scale = CUDA_R_32F) {
    DO(cublasLtMatmulDescInit(&operation, compute, scale));
  }
  template <class Value>
  Product& set(cublasLtMatmulDescAttributes_t which, Value value) {
    DO(cublasLtMatmulDescSetAttribute(&operation, which, &value, sizeof value));
    return *this;
  }
  cublasStatus_t ask(Layout a, Layout b, Layout c, Layout d) {
    cublasLtMatmulPreference_t preference;
    DO(cublasLtMatmulPreferenceCreate(&preference));
    DO(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace.count, sizeof(size_t)));
    return cublasLtMatmulAlgoGetHeuristic(h, &operation, a.layout, b.layout, c.layout, d.layout, preference, 1, &chosen, &found);
  }
  cublasStatus_t operator()(const void* alpha, Layout a, Layout b, const void* beta, Layout c, Layout d) {
    // clang-format off
    return cublasLtMatmul(h, &operation, alpha, a.at, a.layout, b.at, b.layout, beta, c.at, c.layout, d.at, d.layout, found ? &chosen.algo : nullptr, workspace, workspace.count, nullptr);
    //~^ [bias_for_columns] out-of-bounds: `bias`
    //~^^ [unwritten_scale] uninitialized-read: `scaleA`
    //~^^^ [late_bias] stream-race
    //~^^^^ [sizes_differ] api-error: (8 x 4) times (8 x 4)
    //~^^^^^ [fp8_not_transposed] api-error: must be transposed
    // clang-format on
  }

  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatmulHeuristicResult_t chosen;
  int found = 0;
  Unwritten<char> workspace{1 << 22};
};

constexpr float kAlpha = 0.25, kBeta = -2;

SCENARIO(orders) {
  const Matrix a = random<float>(5, 7), b = random<float>(7, 3), c = random<float>(5, 3);
  const Matrix wanted = kAlpha * (a * b) + kBeta * c;
  OnDevice<float> da(a), db(b), dc(c), at(op(T, a)), bt(op(T, b)), ct(op(T, c)), d(5, 3);
  DO(Product().SET(TRANSA, T)(&kAlpha, at, db, &kBeta, dc, d));
  EXPECT(near(d.all(), wanted));
  const Layout in_place = Layout(ct).by_rows(5, 3);
  DO(Product().SET(TRANSB, T)(&kAlpha, Layout(at).by_rows(5, 7), Layout(db).by_rows(3, 7), &kBeta, in_place, in_place));
  EXPECT(near(ct.all(), op(T, wanted)));
  Buffer<float> factors{1, 0};
  OnDevice<float> fresh(5, 3);
  DO(Product().SET(POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE)(factors, da, db, factors + 1, fresh, fresh));
  EXPECT(near(fresh.all(), a * b));
}

SCENARIO(batches) {
  const Matrix a = random<float>(8, 8), b = random<float>(4, 6), bias = random<float>(8, 2);
  OnDevice<float> da(a), db(b), d(8, 6), dbias(bias);
  const Layout out = Layout(d).batch(2, 8, 3);
  DO(Product().SET(EPILOGUE, CUBLASLT_EPILOGUE_BIAS).SET(BIAS_POINTER, dbias.at).SET(BIAS_BATCH_STRIDE, int64_t(8))(
      &kOne, Layout(da).batch(2, 8, 4), Layout(db).batch(2, 4, 3), &kZero, out, out));
  EXPECT(near(d.all(), Matrix(8, 6, EACH {
    Number sum = bias(i, j / 3);
    for (int k = 0; k < 4; ++k) sum += a(i, j / 3 * 4 + k) * b(k, j);
    return sum;
  })));
}

double gelu(double x) { return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }

constexpr int kM = 32, kN = 16, kK = 16;

SCENARIO(forward) {
  const Matrix a = random<Bf16>(kM, kK), b = random<Bf16>(kK, kN), bias = random<Bf16>(kM, 1), ab = a * b;
  const Matrix before(kM, kN, EACH { return double(kAlpha) * ab(i, j) + bias(i, 0); });
  OnDevice<Bf16> da(a), db(b), dbias(bias), d(kM, kN), aux(kM, kN), masked(kM, kN);
  Product product;
  product.SET(BIAS_POINTER, dbias.at).SET(EPILOGUE_AUX_POINTER, aux.at).SET(EPILOGUE_AUX_LD, int64_t(kM));
  DO(product.SET(EPILOGUE, CUBLASLT_EPILOGUE_GELU_AUX_BIAS)(&kAlpha, da, db, &kZero, d, d));
  EXPECT(near(aux.all(), before) && near(d.all(), Matrix(kM, kN, EACH { return gelu(before(i, j).real()); }), 1e-2));

  Unwritten<uint8_t> mask(16 * kN);
  product.SET(EPILOGUE_AUX_POINTER, mask.at).SET(EPILOGUE_AUX_LD, int64_t(128));
  DO(product.SET(EPILOGUE, CUBLASLT_EPILOGUE_RELU_AUX_BIAS)(&kAlpha, da, db, &kZero, d, d));
  EXPECT(near(d.all(), Matrix(kM, kN, EACH { return std::max(before(i, j).real(), 0.0); })));
  for (int j = 0; j < kN; ++j) {
    const unsigned bits = fetch(reinterpret_cast<int*>(mask + 16 * j));
    for (int i = 0; i < kM; ++i) EXPECT((bits >> i & 1) == (before(i, j).real() >= 0));
  }
  DO(Product().SET(TRANSA, T).SET(EPILOGUE, CUBLASLT_EPILOGUE_DRELU).SET(EPILOGUE_AUX_POINTER, mask.at).SET(EPILOGUE_AUX_LD, int64_t(128))(&kOne, OnDevice<Bf16>(op(T, a)), db, &kZero, masked, masked));
  EXPECT(near(masked.all(), Matrix(kM, kN, EACH { return before(i, j).real() >= 0 ? ab(i, j) : 0; })));
}

SCENARIO(gradients) {
  const Matrix a = random<Bf16>(kM, kK), b = random<Bf16>(kK, kN), x = 0.5 * random<Bf16>(kM, kN), ab = a * b;
  const auto sums = [](const Matrix& m) { return m * Matrix(m.columns, 1, EACH { return 1; }); };
  OnDevice<Bf16> da(a), db(b), bt(op(T, b)), aux(x), d(kM, kN), of_rows(kM, 1), of_a(kM, 1), of_b(kN, 1);
  DO(Product().SET(EPILOGUE, CUBLASLT_EPILOGUE_DGELU_BGRAD).SET(BIAS_POINTER, of_rows.at).SET(EPILOGUE_AUX_POINTER, aux.at).SET(EPILOGUE_AUX_LD, int64_t(kM))(&kAlpha, da, db, &kZero, d, d));
  const Matrix wanted(kM, kN, EACH { return double(kAlpha) * ab(i, j) * (gelu(x(i, j).real() + 1e-4) - gelu(x(i, j).real() - 1e-4)) / 2e-4; });
  EXPECT(near(d.all(), wanted, 1e-2) && near(of_rows.all(), sums(wanted), 1e-1));
  DO(Product().SET(EPILOGUE, CUBLASLT_EPILOGUE_BGRADA).SET(BIAS_POINTER, of_a.at)(&kAlpha, da, db, &kZero, d, d));
  DO(Product().SET(EPILOGUE, CUBLASLT_EPILOGUE_BGRADB).SET(TRANSB, T).SET(BIAS_POINTER, of_b.at)(&kAlpha, da, bt, &kZero, d, d));
  EXPECT(near(of_a.all(), sums(a)));
  EXPECT(near(of_b.all(), sums(op(T, b))));
}

SCENARIO(alpha_vector) {
  const Matrix a = random<int8_t>(kM, kK), b = random<int8_t>(kK, kN), alpha(kM, 1, EACH { return i % 3 - 1; });
  OnDevice<int8_t> at(op(T, a)), db(b), d(kM, kN);
  OnDevice<float> factors(alpha);
  DO(Product(CUBLAS_COMPUTE_32I).SET(TRANSA, T).SET(POINTER_MODE, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST)(factors, at, db, &kZero, d, d));
  EXPECT(near(d.all(), diagonal(alpha, kM, kM) * a * b));
}

SCENARIO(fp8) {
  const Matrix a = random<Fp8>(kM, kK), b = random<Fp8>(kK, kN), bias = random<Bf16>(kM, 1), ab = a * b;
  const Matrix wanted(kM, kN, EACH { return 2 * 0.25 * ab(i, j) + bias(i, 0); });
  OnDevice<Fp8> at(op(T, a)), db(b), d(kM, kN);
  OnDevice<Bf16> dbias(bias), c(kM, kN);
  Buffer<float> scale_a{2}, scale_b{0.25}, scale_d{32}, amax{1000};
  DO(Product().SET(TRANSA, T).SET(A_SCALE_POINTER, scale_a.at).SET(B_SCALE_POINTER, scale_b.at).SET(D_SCALE_POINTER, scale_d.at).SET(AMAX_D_POINTER, amax.at).SET(EPILOGUE, CUBLASLT_EPILOGUE_BIAS).SET(BIAS_POINTER, dbias.at)(&kOne, at, db, &kZero, c, d));
  double largest = 0;
  for (const Number value : wanted.values) largest = std::max(largest, abs(value));
  EXPECT(near(d.all(), Matrix(kM, kN, EACH { return widen(narrow<Fp8>(32.0 * wanted(i, j))); })));
  EXPECT(amax.holds({largest}));
}

SCENARIO(fp8_vectors) {
  const Matrix a = random<Fp8>(kM, kK), b = random<Fp8>(kK, kN), rows = random<float>(kM, 1), columns = random<float>(kN, 1);
  OnDevice<Fp8> at(op(T, a)), db(b);
  OnDevice<float> of_a(rows), of_b(columns), d(kM, kN);
  constexpr auto kVector = CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
  DO(Product().SET(TRANSA, T).SET(A_SCALE_POINTER, of_a.at).SET(B_SCALE_POINTER, of_b.at).SET(A_SCALE_MODE, kVector).SET(B_SCALE_MODE, kVector)(&kOne, at, db, &kZero, d, d));
  EXPECT(near(d.all(), diagonal(rows, kM, kM) * a * b * diagonal(columns, kN, kN)));
}

SCENARIO(fp8_blocks) {
  const int m = 256, n = 16, k = 256;
  const Matrix a = random<Fp8>(m, k), b = random<Fp8>(k, n), squares = random<float>(4, 2), strips = random<float>(n, 2);
  OnDevice<Fp8> at(op(T, a)), db(b);
  OnDevice<float> of_a(squares), of_b(strips), d(m, n);
  DO(Product().SET(TRANSA, T).SET(A_SCALE_POINTER, of_a.at).SET(B_SCALE_POINTER, of_b.at).SET(A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F).SET(B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F)(&kOne, at, db, &kZero, d, d));
  EXPECT(near(d.all(), Matrix(m, k, EACH { return a(i, j) * squares(j / 128, i / 128); }) * Matrix(k, n, EACH { return b(i, j) * strips(j, i / 128); })));
}

SCENARIO(integers) {
  const Matrix a = random<int8_t>(kM, kK), b = random<int8_t>(kK, kN), ab = a * b;
  OnDevice<int8_t> at(op(T, a)), db(b), narrow(kM, kN);
  OnDevice<int> wide(kM, kN);
  const int one = 1, zero = 0;
  const float factor = 5;
  DO(Product(CUBLAS_COMPUTE_32I, CUDA_R_32I).SET(TRANSA, T)(&one, at, db, &zero, wide, wide));
  DO(Product(CUBLAS_COMPUTE_32I).SET(TRANSA, T)(&factor, at, db, &kZero, narrow, narrow));
  EXPECT(near(wide.all(), ab));
  EXPECT(near(narrow.all(), Matrix(kM, kN, EACH { return std::max(-128.0, std::min(5 * ab(i, j).real(), 127.0)); })));
}

SCENARIO(transform) {
  const Matrix a = random<float>(3, 5), b = random<float>(5, 3);
  OnDevice<float> da(a), db(b), c(5, 3);
  cublasLtMatrixTransformDesc_t operation;
  DO(cublasLtMatrixTransformDescCreate(&operation, CUDA_R_32F));
  DO(cublasLtMatrixTransformDescSetAttribute(operation, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, &T, sizeof T));
  DO(cublasLtMatrixTransform(h, operation, &kAlpha, da, Layout(da).layout, &kBeta, db, Layout(db).layout, c, Layout(c).layout, nullptr));
  EXPECT(near(c.all(), kAlpha * op(T, a) + kBeta * b));
}

SCENARIO(questions) {
  OnDevice<Fp8> a(random<Fp8>(kK, kK));
  OnDevice<Bf16> d(kK, kK);
  Product product;
  EXPECT(product.ask(a, a, d, d) == CUBLAS_STATUS_NOT_SUPPORTED && product.found == 0);
  EXPECT(product.ask(d, a, d, d) == CUBLAS_STATUS_INVALID_VALUE);
  const auto with = [](cublasLtEpilogue_t epilogue, int bias_type, Layout all) {
    return Product().SET(EPILOGUE, epilogue).SET(BIAS_POINTER, all.at).SET(BIAS_DATA_TYPE, bias_type).ask(all, all, all, all);
  };
  EXPECT(with(CUBLASLT_EPILOGUE_BIAS, CUDA_R_32F, d) == CUBLAS_STATUS_INVALID_VALUE);
  DO(with(CUBLASLT_EPILOGUE_RELU, -1, Layout(d).by_rows(kK, kK)));
  EXPECT(with(CUBLASLT_EPILOGUE_BIAS, -1, Layout(d).by_rows(kK, kK)) == CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT(with(CUBLASLT_EPILOGUE_BGRADB, -1, d) == CUBLAS_STATUS_NOT_SUPPORTED);
  DO(product.SET(TRANSA, T).ask(a, a, d, d));
  EXPECT(product.found == 1 && product.chosen.state == CUBLAS_STATUS_SUCCESS);
  DO(product(&kOne, a, a, &kZero, d, d));
  EXPECT(near(d.all(), op(T, a.all()) * a.all(), 1e-2));
}

void with_bias(float* bias) {
  OnDevice<float> a(random<float>(8, 4)), b(random<float>(4, 4)), d(8, 4);
  Product product;
  fill<<<1, 4, 0, new_stream()>>>(bias, 1);
  product.SET(EPILOGUE, CUBLASLT_EPILOGUE_BIAS).SET(BIAS_POINTER, bias)(&kOne, a, b, &kZero, d, d);
}

SCENARIO(bias_for_columns) { with_bias(Buffer<float>(4)); }
SCENARIO(late_bias) { with_bias(Buffer<float>(8)); }

SCENARIO(unwritten_scale) {
  OnDevice<Fp8> a(random<Fp8>(kK, kK));
  OnDevice<float> d(kK, kK), scale(1, 1);
  Product().SET(TRANSA, T).SET(A_SCALE_POINTER, scale.at)(&kOne, a, a, &kZero, d, d);
}

SCENARIO(sizes_differ) {
  OnDevice<float> a(random<float>(8, 4)), d(8, 4);
  EXPECT(Product()(&kOne, a, a, &kZero, d, d) == CUBLAS_STATUS_INVALID_VALUE);
}

SCENARIO(fp8_not_transposed) {
  OnDevice<Fp8> a(random<Fp8>(kK, kK));
  OnDevice<float> d(kK, kK);
  EXPECT(Product()(&kOne, a, a, &kZero, d, d) == CUBLAS_STATUS_NOT_SUPPORTED);
}
