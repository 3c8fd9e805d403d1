#include "preload/libraries/cublaslt/epilogue.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "preload/libraries/maths/product.h"

namespace wg::preload::libraries::cublaslt {
namespace {

// The manual's GELU is the approximation with tanh.
constexpr double kGeluSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi, kGeluCube = 0.044715;

double gelu_tanh(double x) { return std::tanh(kGeluSlope * (x + kGeluCube * x * x * x)); }

double gelu(double x) { return x * (1 + gelu_tanh(x)) / 2; }

double gelu_gradient(double x) {
  const double t = gelu_tanh(x);
  return (1 + t + x * (1 - t * t) * kGeluSlope * (1 + 3 * kGeluCube * x * x)) / 2;
}

double scale_in(const View& scale) { return scale.rows() != 0 ? scale.get().real() : 1; }

/// A scalar, or a vector with an element for each row.
Number factor_for(const View& factor, int64_t row) { return factor.get(factor.rows() > 1 ? row : 0); }

/// The matrix itself if it has no scales, and else its scaled elements in `storage`.
View dequantised(const View& matrix, const View& scales, Block block, std::optional<Scratch>& storage) {
  if (scales.rows() == 0 || matrix.bytes == nullptr) return matrix;
  const View& scaled = *storage.emplace(matrix.rows(), matrix.columns(), false);
  scaled.fill(
      [&](int64_t i, int64_t k) { return times(matrix.get(i, k), scales.get(i / block.rows, k / block.columns)); });
  return scaled;
}

void sum_rows(const View& matrix, const View& sums) {
  sums.fill([&](int64_t row, int64_t) {
    Number sum;
    for (int64_t column = 0; column < matrix.columns(); ++column) sum += matrix.get(row, column);
    return sum;
  });
}

/// Stores the results times their scale, and the largest magnitude that they had before.
void quantise(const View& results, const View& to, const View& scale, const View& amax) {
  const double factor = scale_in(scale);
  double largest = amax.member != 0 ? amax.get().real() : 0;
  to.fill([&](int64_t i, int64_t j) -> Number {
    const Number value = results.get(i, j);
    largest = std::max(largest, std::abs(value.real()));
    if (to.shape.type == DataType::CUDA_R_8I) return std::clamp<double>(value.real(), INT8_MIN, INT8_MAX);
    return value * factor;
  });
  if (amax.rows() != 0) amax.set(0, largest);
}

/// A bit for each element that is positive, the first row in the lowest.
void store_mask(const View& results, const View& mask) {
  mask.fill([&](int64_t byte, int64_t column) {
    int bits = 0;
    for (int64_t row = byte * 8; row < std::min(byte * 8 + 8, results.rows()); ++row)
      bits |= static_cast<int>(results.get(row, column).real() >= 0) << row % 8;
    return static_cast<double>(bits);
  });
}

void activate(uint32_t epilogue, const View& results, const View& aux) {
  results.fill([&](int64_t i, int64_t j) {
    const double x = results.get(i, j).real();
    if ((epilogue & kRelu) != 0) return std::max(x, 0.0);
    if ((epilogue & kGelu) != 0) return gelu(x);
    if ((epilogue & kGeluGradient) != 0) return x * gelu_gradient(aux.get(i, j).real());
    return (static_cast<int>(aux.get(i / 8, j).real()) >> i % 8 & 1) != 0 ? x : 0;
  });
}

}  // namespace

void compute(const Recipe& recipe, Views v) {
  const auto has = [&](uint32_t parts) { return (recipe.epilogue & parts) != 0; };
  const View b_rows = v[kB].as(Transform::kTranspose);
  const Scratch results(v[kD].rows(), v[kD].columns(), is_complex(v[kD].shape.type));
  std::optional<Scratch> a, b;
  multiply(1, dequantised(v[kA], v[kScaleA], recipe.of_a, a),
           dequantised(b_rows, v[kScaleB], recipe.of_b, b).as(Transform::kTranspose), 0, *results, recipe.precision);
  const double scale_c = scale_in(v[kScaleC]);
  results->fill([&](int64_t i, int64_t j) {
    return times(factor_for(v[kAlpha], i), results->get(i, j)) +
           scaled(factor_for(v[kBeta], i), v[kC].get(i, j) * scale_c) + (has(kAddsBias) ? v[kBias].get(i) : 0);
  });
  if (has(kHasAux) && has(kRelu)) store_mask(*results, v[kAux]);
  if (has(kHasAux) && has(kGelu)) quantise(*results, v[kAux], v[kScaleAux], v[kAmaxAux]);
  if (has(kRelu | kGelu | kReluGradient | kGeluGradient)) activate(recipe.epilogue, *results, v[kAux]);
  if (has(kSumsResult | kSumsA | kSumsB)) sum_rows(has(kSumsA) ? v[kA] : has(kSumsB) ? b_rows : *results, v[kBias]);
  quantise(*results, v[kD], v[kScaleD], v[kAmaxD]);
}

}  // namespace wg::preload::libraries::cublaslt
