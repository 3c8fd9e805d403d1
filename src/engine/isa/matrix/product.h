// The matrix product behind mma, wmma.mma and wgmma.
//
// All of them lay their operands out alike. A register of a multiplicand is a *fragment*: 8 rows of A, or columns of
// B, by 16 bytes along K, with lane 4r + w holding word w of row r. An 8 x 8 tile of the accumulator has its row r in
// lanes 4r to 4r + 3, two neighbouring columns in each: as two registers, or as the halves of one for f16.
//
// The product is computed in that layout, so that accumulators are never rearranged. Every multiplicand type but f64
// is widened to f32, in which each product is exact, and so is each sum of integer products. The products are summed
// in f32 and then added to the accumulator.
//
// Block scaling multiplies each widened element by the scale of its block, which is exact too.
#pragma once

#include <array>
#include <cstdint>

#include "engine/ir/lanes.h"
#include "engine/isa/matrix/block_scales.h"
#include "ptx/type.h"

namespace wg::engine::matrix {

using Fragment = std::array<uint32_t, kWarpSize>;

/// Fits in an operation's `imm`.
struct alignas(8) Product {
  ptx::Type a, b, c, d;
  uint8_t tiles;          // of 8 columns
  uint8_t blocks : 2;     // of 16 rows
  uint8_t chunks : 3;     // fragments of A along K
  uint8_t selector : 2;   // which lanes of each four hold the metadata
  uint8_t rounding : 2;   // for f64: an arithmetic::Rounding
  bool sparse : 1;        // A holds half of its elements, and B is twice as deep
  bool saturates : 1;     // .satfinite
  bool negates : 1;       // the product, not the accumulator
  bool differences : 1;   // .xor.popc
  bool transposes_a : 1;  // for wgmma, which does so before it multiplies
  bool transposes_b : 1;
  bool padded : 1;        // an element of 4 or 6 bits has a byte to itself
  uint8_t scales : 3;     // along K in each row of A and column of B, or 0
  bool ue4m3_scales : 1;  // and not ue8m0

  /// What an element of A or B takes up in its register.
  unsigned bits_of(ptx::Type type) const { return padded ? 8 : ptx::bits_of(type); }
  unsigned b_chunks() const { return sparse ? 2U * chunks : chunks; }
  unsigned a_count() const { return 2U * blocks * chunks; }
  unsigned b_count() const { return tiles * b_chunks(); }
  unsigned accumulator_count(ptx::Type type) const { return (type == ptx::Type::kF16 ? 2U : 4U) * blocks * tiles; }
};

static_assert(sizeof(Product) == sizeof(uint64_t));

constexpr size_t kMostFragments = 64;  // of B in one product

/// The registers of a product, in the order in which PTX lists them.
struct Operands {
  std::array<const uint32_t*, 8> a;               // by block, then chunk, then upper and lower 8 rows
  std::array<const uint32_t*, kMostFragments> b;  // by tile, then chunk
  std::array<const uint32_t*, 128> c;             // by block, then tile, then upper and lower 8 rows
  std::array<uint32_t*, 128> d;  // all lanes are written; d[i] may be c[i], and must be no other source
  const uint32_t* metadata;
  const uint32_t* metadata_shadow;  // only multiply_shadows reads it
  Scales a_scales, b_scales;
};

void multiply(const Product& product, const Operands& operands);

/// The same on rows that mark undefined bits, except that `metadata` and the selectors of the scales hold their real
/// values. An element of D is undefined if any bit that it is computed from is, even if the other factor is zero.
void multiply_shadows(const Product& product, const Operands& operands);

/// Whether A, B and their scales hold no NaN and no infinity.
bool has_finite_factors(const Product& product, const Operands& operands);

/// Transposes the 8 x 8 matrix of 16-bit elements that a fragment holds. `to` may be `from`.
void transpose(const uint32_t* from, uint32_t* to);

}  // namespace wg::engine::matrix
