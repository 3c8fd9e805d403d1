// A and B are first widened to doubles. A complex product is four real ones.
#include "preload/libraries/maths/product.h"

#include <algorithm>
#include <vector>

#include "engine/simt/simd.h"
#include "preload/libraries/maths/real_product.h"

namespace wg::preload::libraries {
namespace {

/// The two parts of a matrix, each by columns. A real one has no second.
struct Parts {
  Parts(int64_t rows, int64_t columns, bool is_complex)
      : rows(rows), real(rows * columns), imaginary(is_complex ? real.size() : 0) {}

  explicit Parts(const View& view) : Parts(view.rows(), view.columns(), is_complex(view.shape.type)) {
    // In squares, so that a transposed matrix passes through the cache only once.
    constexpr int64_t kSide = 32;
    for (int64_t left = 0; left < view.columns(); left += kSide) {
      for (int64_t top = 0; top < rows; top += kSide) {
        for (int64_t column = left; column < std::min(left + kSide, view.columns()); ++column) {
          for (int64_t row = top; row < std::min(top + kSide, rows); ++row) set(row, column, view.get(row, column));
        }
      }
    }
  }

  Number get(int64_t row, int64_t column) const {
    return {real[column * rows + row], imaginary.empty() ? 0 : imaginary[column * rows + row]};
  }
  void set(int64_t row, int64_t column, Number value) {
    real[column * rows + row] = value.real();
    if (!imaginary.empty()) imaginary[column * rows + row] = value.imag();
  }

  int64_t rows;
  std::vector<double> real, imaginary;
};

/// Adds `terms` terms of each sum, from term `first` on.
void add_terms(const Parts& a, const Parts& b, int64_t first, int64_t terms, Parts& c) {
  const auto add = [&](double factor, const auto& left, const auto& right, std::vector<double>& sums) {
    if (left.empty() || right.empty() || sums.empty()) return;
    (engine::simd_level() == engine::Simd::kSse2 ? add_product_baseline : add_product_avx2)(
        {c.rows, std::ssize(sums) / c.rows, terms, factor, &left[first * a.rows], &right[first], b.rows, sums.data()});
  };
  add(1, a.real, b.real, c.real);
  add(-1, a.imaginary, b.imaginary, c.real);
  add(1, a.real, b.imaginary, c.imaginary);
  add(1, a.imaginary, b.real, c.imaginary);
}

}  // namespace

void multiply(Number alpha, const View& a, const View& b, Number beta, const View& c, DataType precision) {
  if (a.bytes == nullptr || b.bytes == nullptr)
    return c.fill([&](int64_t row, int64_t column) { return scaled(beta, c.get(row, column)); });
  const Parts left(a), right(b);
  Parts sums(c.rows(), c.columns(), is_complex(c.shape.type));
  if (precision == DataType::CUDA_R_16F) {
    // Tensor cores round a sum in half precision, so that it can overflow, after each 16 terms.
    constexpr int64_t kTerms = 16;
    for (int64_t first = 0; first < a.columns(); first += kTerms) {
      add_terms(left, right, first, std::min(kTerms, a.columns() - first), sums);
      for (double& sum : sums.real) sum = rounded(precision, sum).real();
    }
  } else {
    add_terms(left, right, 0, a.columns(), sums);
  }
  c.fill([&](int64_t row, int64_t column) {
    return times(alpha, sums.get(row, column)) + (beta == 0.0 ? 0 : times(beta, c.get(row, column)));
  });
}

}  // namespace wg::preload::libraries
