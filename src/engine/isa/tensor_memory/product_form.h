// What a tcgen05.mma computes, from its modifiers and its instruction descriptor, and where its matrices lie (PTX ISA,
// "Instruction descriptor" and "Data Path Layout Organization").
#pragma once

#include <optional>

#include "engine/isa/tensor_memory/shared_matrix.h"

namespace wg::engine::tensor_memory {

/// In the order of the modifiers in products.cpp.
enum class ProductKind : uint8_t { kF16, kTf32, kF8f6f4, kI8, kMxf8f6f4, kMxf4, kMxf4nvf4 };

/// The `imm` of a product.
struct ProductOp {
  ProductKind kind;
  uint8_t group;
  uint8_t scales;    // for each row, at the kind's usual depth; 0 without .block_scale
  uint8_t halvings;  // of the accumulator, before the product is added
  bool a_in_tensor_memory : 1, is_sparse : 1, is_weight_stationary : 1, shifts_a : 1;
};

/// What one quarter of a block's tensor memory holds of the result.
struct QuarterPart {
  uint32_t first_row, rows;  // of the block's own
  uint32_t first_lane;
  uint32_t first_column, columns;  // of the matrix, not of tensor memory

  LaneMask lanes() const { return kAllLanes >> (kWarpSize - rows) << first_lane; }
};

struct ProductForm {
  /// Fails the launch if the descriptor is not valid.
  static std::optional<ProductForm> of(const Issue& issue, ProductOp op, uint32_t descriptor);

  /// Whether two 4-bit elements share a byte. Otherwise a narrow one has a byte to itself.
  bool is_dense_4_bit() const { return op.kind >= ProductKind::kMxf4; }
  uint32_t element_bits() const { return is_dense_4_bit() ? 4 : std::max(ptx::bits_of(a), 8U); }
  uint32_t b_words() const { return depth * element_bits() / 32; }
  uint32_t a_words() const { return op.is_sparse ? b_words() / 2 : b_words(); }
  uint32_t block_rows() const { return m / op.group; }
  /// If so, the address of D says which half.
  bool uses_half_the_lanes() const {
    return block_rows() == 64 && !op.is_weight_stationary && (op.group == 1 || op.is_sparse);
  }
  QuarterPart part(uint32_t quarter, uint32_t first_lane) const;
  SharedMatrix::Form shared_form(bool is_a, uint32_t rows) const;

  ProductOp op;
  Type a, b, d, scale;
  uint32_t m, n, depth;
  uint32_t scales;                      // for each row
  uint32_t a_scale_byte, b_scale_byte;  // the first
  uint32_t selector;                    // the metadata's column
  bool negates, saturates, transposes_a, transposes_b;
};

/// The operand of tcgen05.mma.ws that makes columns of B zero (PTX ISA, "Zero-Column Mask Descriptor").
class ZeroColumns {
 public:
  explicit ZeroColumns(uint64_t bits) : bits_(bits) {}

  /// How many of B's columns in memory are passed over.
  uint32_t shift() const { return bits_ >> 56 & 0x3f; }
  bool any() const { return (bits_ >> 39 & 1) != 0; }
  bool has(const ProductForm& form, uint32_t column) const;

 private:
  uint64_t bits_;
};

}  // namespace wg::engine::tensor_memory
