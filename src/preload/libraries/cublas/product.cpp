// A and B are first widened to doubles, in panels that the inner loop reads in order. A complex product is four real
// ones.
#include "preload/libraries/cublas/product.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace wg::preload::libraries::cublas {
namespace {

constexpr int64_t kTileRows = 8, kTileColumns = 4;
constexpr int64_t kBlockColumns = 64;  // of B, which stay in the cache while all of A passes

using Tile = std::array<std::array<double, kTileRows>, kTileColumns>;

/// A matrix as panels of `height` rows, each stored by columns. The last is filled up with zeros.
struct Panels {
  Panels(const View& view, int64_t height) : depth(view.columns()) {
    real.resize((view.rows() + height - 1) / height * height * depth);
    if (is_complex(view.shape.type)) imaginary.resize(real.size());
    for (int64_t top = 0; top < view.rows(); top += height) {
      for (int64_t column = 0; column < depth; ++column) {
        for (int64_t row = top; row < std::min(top + height, view.rows()); ++row) {
          const Number value = view.get(row, column);
          const int64_t at = top * depth + column * height + row - top;
          real[at] = value.real();
          if (!imaginary.empty()) imaginary[at] = value.imag();
        }
      }
    }
  }

  int64_t depth;
  std::vector<double> real, imaginary;
};

View transposed(View view) {
  std::swap(view.shape.rows, view.shape.columns);
  std::swap(view.shape.row_step, view.shape.column_step);
  return view;
}

[[gnu::target_clones("avx2", "default")]] Tile product_of(const double* a, const double* b, int64_t depth) {
  using Quad [[gnu::vector_size(32)]] = double;
  Quad sums[kTileColumns][2] = {};
  for (; depth > 0; --depth, a += kTileRows, b += kTileColumns) {
    Quad upper, lower;
    std::memcpy(&upper, a, sizeof upper);
    std::memcpy(&lower, a + 4, sizeof lower);
#pragma GCC unroll 4
    for (int column = 0; column < kTileColumns; ++column) {
      sums[column][0] += upper * b[column];
      sums[column][1] += lower * b[column];
    }
  }
  Tile tile;
  std::memcpy(&tile, &sums, sizeof tile);
  return tile;
}

/// The same with sums in half precision, which tensor cores round, and so can overflow, after each 16 terms.
Tile half_product_of(const double* a, const double* b, int64_t depth) {
  constexpr int64_t kTerms = 16;
  Tile sums{};
  for (int64_t done = 0; done < depth; done += kTerms) {
    const Tile part = product_of(a + done * kTileRows, b + done * kTileColumns, std::min(kTerms, depth - done));
    for (int j = 0; j < kTileColumns; ++j) {
      for (int i = 0; i < kTileRows; ++i) sums[j][i] = rounded(DataType::CUDA_R_16F, sums[j][i] + part[j][i]).real();
    }
  }
  return sums;
}

/// The real and imaginary parts of the tile whose first element is at `row` and `column`.
std::pair<Tile, Tile> tile_at(const Panels& a, const Panels& b, int64_t row, int64_t column, DataType precision) {
  const auto part = [&](const std::vector<double>& left, const std::vector<double>& right) {
    return (precision == DataType::CUDA_R_16F ? half_product_of : product_of)(left.data() + row * a.depth,
                                                                              right.data() + column * a.depth, a.depth);
  };
  Tile real = part(a.real, b.real);
  if (a.imaginary.empty()) return {real, {}};
  Tile imaginary = part(a.real, b.imaginary);
  const Tile less = part(a.imaginary, b.imaginary), more = part(a.imaginary, b.real);
  for (int j = 0; j < kTileColumns; ++j) {
    for (int i = 0; i < kTileRows; ++i) {
      real[j][i] -= less[j][i];
      imaginary[j][i] += more[j][i];
    }
  }
  return {real, imaginary};
}

}  // namespace

void multiply(Number alpha, const View& a, const View& b, Number beta, const View& c, DataType precision) {
  if (a.bytes == nullptr || b.bytes == nullptr) {
    for (int64_t column = 0; column < c.columns(); ++column) {
      for (int64_t row = 0; row < c.rows(); ++row) c.set(row, column, scaled(beta, c.get(row, column)));
    }
    return;
  }
  const Panels left(a, kTileRows), right(transposed(b), kTileColumns);
  for (int64_t block = 0; block < c.columns(); block += kBlockColumns) {
    for (int64_t row = 0; row < c.rows(); row += kTileRows) {
      for (int64_t column = block; column < std::min(block + kBlockColumns, c.columns()); column += kTileColumns) {
        const auto [real, imaginary] = tile_at(left, right, row, column, precision);
        for (int64_t j = 0; j < std::min(kTileColumns, c.columns() - column); ++j) {
          for (int64_t i = 0; i < std::min(kTileRows, c.rows() - row); ++i) {
            c.set(row + i, column + j,
                  times(alpha, {real[j][i], imaginary[j][i]}) + scaled(beta, c.get(row + i, column + j)));
          }
        }
      }
    }
  }
}

}  // namespace wg::preload::libraries::cublas
