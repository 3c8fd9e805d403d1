// cuSPARSE's products and conversions against dense matrices, and the bugs of its users.
//@ nvcc: -l:libcusparse.so.12
//@ scenarios: spmv spmm batches conversions sorts unnamed_elements
//@ scenarios: indices_from_one offsets_too_short unwritten_input stream_never_set sizes_differ
#include <cusparse.h>

#include "matrices.h"

const cusparseHandle_t h = [] {
  cusparseHandle_t handle;
  DO(cusparseCreate(&handle));
  return handle;
}();

constexpr auto kInt = CUSPARSE_INDEX_32I;
constexpr auto kFromZero = CUSPARSE_INDEX_BASE_ZERO;
constexpr auto kPlain = CUSPARSE_OPERATION_NON_TRANSPOSE;
template <class E>
constexpr cudaDataType kType = kIsComplex<E> ? CUDA_C_32F : CUDA_R_32F;

template <class E>
Matrix holey(int rows, int columns) {
  const Matrix full = random<E>(rows, columns);
  return {rows, columns, EACH { return i != 1 && (i + 2 * j) % 3 != 0 ? full(i, j) : 0; }};
}

/// The three arrays of a matrix, on the host.
struct Lists {
  Lists(const Matrix& a, cusparseFormat_t format, int base) {
    const Matrix by_lines = format == CUSPARSE_FORMAT_CSC ? op(T, a) : a;
    for (int i = 0; i < by_lines.rows; ++i) {
      if (format != CUSPARSE_FORMAT_COO) first.push_back(double(values.size() + base));
      for (int j = 0; j < by_lines.columns; ++j) {
        if (by_lines(i, j) == 0.0) continue;
        if (format == CUSPARSE_FORMAT_COO) first.push_back(i + base);
        second.push_back(j + base);
        values.push_back(by_lines(i, j));
      }
    }
    if (format != CUSPARSE_FORMAT_COO) first.push_back(double(values.size() + base));
  }

  Numbers first, second, values;
};

Matrix column(const Numbers& values) { return {int(values.size()), 1, EACH { return values[i]; }}; }

template <class E, class Index = int>
struct Sparse {
  Sparse(const Matrix& a, cusparseFormat_t format = CUSPARSE_FORMAT_CSR, int base = 0, int stated_base = -1)
      : lists(a, format, base), first(column(lists.first)), second(column(lists.second)), values(column(lists.values)) {
    const auto index = sizeof(Index) == 4 ? kInt : CUSPARSE_INDEX_64I;
    const auto from = cusparseIndexBase_t(stated_base < 0 ? base : stated_base);
    DO(format == CUSPARSE_FORMAT_COO ? cusparseCreateCoo(&matrix, a.rows, a.columns, values.rows, first, second, values, index, from, kType<E>)
        : (format == CUSPARSE_FORMAT_CSR ? cusparseCreateCsr : cusparseCreateCsc)(&matrix, a.rows, a.columns, values.rows, first, second, values, index, index, from, kType<E>));
  }
  ~Sparse() { cusparseDestroySpMat(matrix); }
  bool holds(const Lists& wanted) const { return first.holds(wanted.first) && second.holds(wanted.second) && values.holds(wanted.values); }

  Lists lists;
  OnDevice<Index> first, second;
  OnDevice<E> values;
  cusparseSpMatDescr_t matrix;
};

template <class E>
cusparseDnVecDescr_t as_vector(const OnDevice<E>& x) {
  cusparseDnVecDescr_t vector;
  DO(cusparseCreateDnVec(&vector, x.rows, x, kType<E>));
  return vector;
}

/// By rows, it is the transposed matrix.
template <class E>
cusparseDnMatDescr_t as_matrix(const OnDevice<E>& x, bool by_rows = false, int batches = 1) {
  cusparseDnMatDescr_t matrix;
  const int columns = x.columns / batches;
  DO(cusparseCreateDnMat(&matrix, by_rows ? columns : x.rows, by_rows ? x.rows : columns, x.rows, x, kType<E>, by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
  DO(cusparseDnMatSetStridedBatch(matrix, batches, x.rows * columns));
  return matrix;
}

size_t bytes;
Unwritten<char> buffer() { return Unwritten<char>(bytes + 1); }

template <class E>
void spmv(cusparseSpMatDescr_t a, const OnDevice<E>& x, const OnDevice<E>& y, cublasOperation_t how = N, Number beta = 0) {
  const E alpha = narrow<E>(2), b = narrow<E>(beta);
  const auto on_a = cusparseOperation_t(how);
  static Unwritten<char> room(1 << 16);
  if (cusparseSpMV_bufferSize(h, on_a, &alpha, a, as_vector(x), &b, as_vector(y), kType<E>, CUSPARSE_SPMV_ALG_DEFAULT, &bytes)) return;  //~ [sizes_differ] api-error: (4 x 6) times (4 x 1)
  // clang-format off
  cusparseSpMV(h, on_a, &alpha, a, as_vector(x), &b, as_vector(y), kType<E>, CUSPARSE_SPMV_ALG_DEFAULT, room);
  //~^ [indices_from_one] out-of-bounds: is 4, but must be from 0 to 3
  //~^^ [offsets_too_short] out-of-bounds: `csrRowOffsets`
  //~^^^ [unwritten_input] uninitialized-read: `vecX`
  //~^^^^ [stream_never_set] stream-race: `cusparseSetStream` was never called
  // clang-format on
}

constexpr cusparseFormat_t kFormats[] = {CUSPARSE_FORMAT_CSR, CUSPARSE_FORMAT_CSC, CUSPARSE_FORMAT_COO};

SCENARIO(spmv) {
  using E = cuComplex;
  for (const auto format : kFormats) {
    for (const auto how : {N, T, C}) {
      const Matrix a = holey<E>(4, 6), x = random<E>(op(how, a).columns, 1), y = random<E>(op(how, a).rows, 1);
      OnDevice<E> one(y), two(y);
      spmv<E>(Sparse<E>(a, format).matrix, x, one, how, -1);
      spmv<E>(Sparse<E, int64_t>(a, format, 1).matrix, x, two, how, -1);
      EXPECT(near(one.all(), 2.0 * (op(how, a) * x) + -1.0 * y) && near(two.all(), one.all()));
    }
  }
}

void spmm(cublasOperation_t on_a, cublasOperation_t on_b, cusparseSpMatDescr_t a, cusparseDnMatDescr_t b, cusparseDnMatDescr_t c) {
  const auto one = cusparseOperation_t(on_a), two = cusparseOperation_t(on_b);
  DO(cusparseSpMM_bufferSize(h, one, two, &kOne, a, b, &kZero, c, CUDA_R_32F, CUSPARSE_SPMM_ALG_DEFAULT, &bytes));
  DO(cusparseSpMM(h, one, two, &kOne, a, b, &kZero, c, CUDA_R_32F, CUSPARSE_SPMM_ALG_DEFAULT, buffer()));
}

SCENARIO(spmm) {
  for (const auto format : kFormats) {
    for (int bits = 0; bits < 8; ++bits) {
      const auto on_a = bits & 1 ? T : N, on_b = bits & 2 ? T : N, order = bits & 4 ? T : N;
      const Matrix a = holey<float>(4, 6), b = random<float>(op(on_a, a).columns, 3), wanted = op(on_a, a) * b;
      OnDevice<float> input(op(order, op(on_b, b))), c(op(order, wanted).rows, op(order, wanted).columns);
      spmm(on_a, on_b, Sparse<float>(a, format).matrix, as_matrix(input, order == T), as_matrix(c, order == T));
      EXPECT(near(op(order, c.all()), wanted));
    }
  }
}

SCENARIO(batches) {
  const Matrix a = holey<float>(4, 6), b = random<float>(6, 6);
  OnDevice<float> input(b), c(4, 6);
  const Sparse<float> sparse(a);
  DO(cusparseCsrSetStridedBatch(sparse.matrix, 2, 0, 0));
  spmm(N, N, sparse.matrix, as_matrix(input, false, 2), as_matrix(c, false, 2));
  EXPECT(near(c.all(), a * b));
}

SCENARIO(conversions) {
  const Matrix a = holey<float>(4, 6);
  OnDevice<float> dense(a);
  for (const auto format : kFormats) {
    Sparse<float> sparse(a, format);
    OnDevice<float> back(4, 6);
    DO(cusparseSparseToDense_bufferSize(h, sparse.matrix, as_matrix(back), {}, &bytes));
    DO(cusparseSparseToDense(h, sparse.matrix, as_matrix(back), {}, buffer()));
    EXPECT(near(back.all(), a));
    OK(cudaMemset(sparse.values, 0, sparse.values.count * 4));
    OK(cudaMemset(sparse.second, 0, sparse.second.count * 4));
    DO(cusparseDenseToSparse_bufferSize(h, as_matrix(dense), sparse.matrix, {}, &bytes));
    const Unwritten<char> room(bytes + 1);
    DO(cusparseDenseToSparse_analysis(h, as_matrix(dense), sparse.matrix, {}, room));
    int64_t rows, columns, count;
    DO(cusparseSpMatGetSize(sparse.matrix, &rows, &columns, &count));
    DO(cusparseDenseToSparse_convert(h, as_matrix(dense), sparse.matrix, {}, room));
    EXPECT(count == sparse.values.rows && sparse.holds(sparse.lists));
  }
  const Sparse<float> csr(a);
  const int count = csr.values.rows;
  OnDevice<int> rows(count, 1), offsets(5, 1), starts(7, 1), indices(count, 1);
  OnDevice<float> values(count, 1);
  DO(cusparseXcsr2coo(h, csr.first, count, 4, rows, kFromZero));
  DO(cusparseXcoo2csr(h, rows, count, 4, offsets, kFromZero));
  EXPECT(rows.holds(Lists(a, CUSPARSE_FORMAT_COO, 0).first) && offsets.holds(csr.lists.first));
  DO(cusparseCsr2cscEx2_bufferSize(h, 4, 6, count, csr.values, csr.first, csr.second, values, starts, indices, CUDA_R_32F, CUSPARSE_ACTION_NUMERIC, kFromZero, CUSPARSE_CSR2CSC_ALG1, &bytes));
  DO(cusparseCsr2cscEx2(h, 4, 6, count, csr.values, csr.first, csr.second, values, starts, indices, CUDA_R_32F, CUSPARSE_ACTION_NUMERIC, kFromZero, CUSPARSE_CSR2CSC_ALG1, buffer()));
  const Lists csc(a, CUSPARSE_FORMAT_CSC, 0);
  EXPECT(starts.holds(csc.first) && indices.holds(csc.second) && values.holds(csc.values));
}

SCENARIO(sorts) {
  Buffer<int> rows{2, 0, 2, 0}, columns{1, 3, 0, 1}, offsets{0, 3, 4}, indices{2, 0, 1, 1};
  OnDevice<int> order(4, 1);
  OnDevice<float> values(column({10, 20, 30, 40})), sorted(4, 1);
  DO(cusparseCreateIdentityPermutation(h, 4, order));
  DO(cusparseXcoosort_bufferSizeExt(h, 3, 4, 4, rows, columns, &bytes));
  DO(cusparseXcoosortByRow(h, 3, 4, 4, rows, columns, order, buffer()));
  cusparseSpVecDescr_t picked;
  DO(cusparseCreateSpVec(&picked, 4, 4, order, sorted, kInt, kFromZero, CUDA_R_32F));
  DO(cusparseGather(h, as_vector(values), picked));
  EXPECT(rows.holds({0, 0, 2, 2}) && columns.holds({1, 3, 0, 1}) && sorted.holds({40, 20, 30, 10}));
  cusparseMatDescr_t general;
  DO(cusparseCreateMatDescr(&general));
  DO(cusparseXcsrsort_bufferSizeExt(h, 2, 3, 4, offsets, indices, &bytes));
  DO(cusparseXcsrsort(h, 2, 3, 4, general, offsets, indices, order, buffer()));
  EXPECT(indices.holds({0, 1, 2, 1}) && order.holds({1, 2, 3, 0}));
}

/// Only the first two elements of x are written.
void with_half_an_input(const Matrix& a) {
  OnDevice<float> x(4, 1), y(4, 1);
  OK(cudaMemset(x, 0, 8));
  spmv(Sparse<float>(a).matrix, x, y);
}

SCENARIO(unnamed_elements) { with_half_an_input(Matrix(4, 4, EACH { return j < 2; })); }
SCENARIO(unwritten_input) { with_half_an_input(identity(4)); }

SCENARIO(indices_from_one) {
  spmv<float>(Sparse<float>(identity(4), CUSPARSE_FORMAT_COO, 1, 0).matrix, random<float>(4, 1), OnDevice<float>(4, 1));
}

SCENARIO(offsets_too_short) {
  const Sparse<float> a(identity(4));
  Buffer<int> offsets{0, 1, 2, 3};
  DO(cusparseCsrSetPointers(a.matrix, offsets, a.second, a.values));
  spmv<float>(a.matrix, random<float>(4, 1), OnDevice<float>(4, 1));
}

SCENARIO(stream_never_set) {
  const Sparse<float> a(identity(4));
  OnDevice<float> x(random<float>(4, 1)), y(4, 1);
  fill<<<1, 4, 0, new_stream()>>>(x, 1);
  spmv(a.matrix, x, y);
}

SCENARIO(sizes_differ) {
  spmv<float>(Sparse<float>(holey<float>(4, 6)).matrix, random<float>(4, 1), OnDevice<float>(6, 1));
}
