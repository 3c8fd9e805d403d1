// The arithmetic of tcgen05.mma, for one quarter of tensor memory.
//
// Both factors are widened to planes of f32, one for each step along K. A plane of A is a strip, so that whole strips
// of the accumulator gain A's plane times one element of B. Each product is exact. They are summed in f32, and the sum
// is then added to the accumulator, as in matrix/product.h.
#pragma once

#include "engine/isa/tensor_memory/product_form.h"

namespace wg::engine::tensor_memory {

constexpr size_t kMostDepth = 128;
/// The floats from one plane of B to the next: its columns, those that a shift passes over, and room for a last strip.
constexpr size_t kColumnsInPlane = 256 + 64 + 16;

/// Widens `count` strips of words. Element k of lane l goes to `planes[k * plane_size + l]`.
void widen(const ProductForm& form, Type type, const Strip* words, uint32_t count, float* planes, size_t plane_size);

/// The byte at `shift` of each cell.
void widen_scales(Type type, const Strip& cells, uint32_t shift, float* scales);
/// Multiplies the first `width` elements of `count` planes by their scales.
void scale_planes(const float* planes, const float* scales, uint32_t count, uint32_t width, size_t plane_size,
                  float* to);

struct Sums {
  const float *a, *b;
  uint32_t depth, columns;
  Strip* d;
  LaneMask lanes;
  Type type;
  bool saturates;
  bool accumulates;
  float kept;  // the share of the accumulator
  /// Gives the sum for a cell that has come out as a NaN or an infinity, though its accumulator was no NaN.
  FunctionRef<float(unsigned lane, uint32_t column, float old)> recompute;
};

void add_products(const Sums& sums);

}  // namespace wg::engine::tensor_memory
