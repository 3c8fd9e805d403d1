#include "engine/isa/tensor_memory/product_form.h"

#include <fmt/core.h>

namespace wg::engine::tensor_memory {
namespace {

constexpr Type kNoType = Type::kPred;

Type element_type(ProductKind kind, uint32_t code) {
  constexpr std::array kNarrow = {Type::kE4m3, Type::kE5m2, kNoType, Type::kE2m3,
                                  Type::kE3m2, Type::kE2m1, kNoType, kNoType};
  switch (kind) {
    case ProductKind::kF16:
      return code == 0 ? Type::kF16 : code == 1 ? Type::kBf16 : kNoType;
    case ProductKind::kTf32:
      return code == 2 ? Type::kTf32 : kNoType;
    case ProductKind::kI8:
      return code == 0 ? Type::kU8 : code == 1 ? Type::kS8 : kNoType;
    case ProductKind::kF8f6f4:
    case ProductKind::kMxf8f6f4:
      return kNarrow.at(code);
    default:
      return code == 1 ? Type::kE2m1 : kNoType;
  }
}

bool has_valid_types(const ProductForm& form) {
  if (form.a == kNoType || form.b == kNoType) return false;
  if (form.op.kind == ProductKind::kI8) return form.d == Type::kS32;
  if (form.scales != 0 && form.scale == Type::kUe4m3 && form.op.scales != 4) return false;
  const bool may_be_half = form.op.kind == ProductKind::kF8f6f4 || (form.a == Type::kF16 && form.b == Type::kF16);
  return form.d == Type::kF32 || (form.d == Type::kF16 && may_be_half);
}

bool has_valid_shape(const ProductForm& form) {
  const ProductOp op = form.op;
  if (op.is_weight_stationary) {
    return op.group == 1 && std::has_single_bit(form.m) && form.m >= 32 && form.m <= 128 &&
           std::has_single_bit(form.n) && form.n >= 64 && form.n <= (op.is_sparse ? 128 : 256);
  }
  const bool needs_all_rows = op.shifts_a || (op.scales != 0 && (op.group == 1 || op.is_sparse));
  const bool has_wide_steps = (form.transposes_b && form.element_bits() == 8) ||
                              (op.kind == ProductKind::kI8 && (op.group == 2 || form.n > 32));
  return (form.m == 128U * op.group || (form.m == 64U * op.group && !needs_all_rows)) && form.n != 0 && form.n <= 256 &&
         form.n % (op.group * (has_wide_steps ? 16U : 8U)) == 0;
}

}  // namespace

std::optional<ProductForm> ProductForm::of(const Issue& issue, ProductOp op, uint32_t descriptor) {
  const auto field = [&](unsigned first, unsigned bits) { return descriptor >> first & ((1U << bits) - 1); };
  constexpr std::array kSums = {Type::kF16, Type::kF32, Type::kS32, kNoType};
  const bool is_scaled = op.scales != 0;
  ProductForm form{.op = op,
                   .a = element_type(op.kind, field(7, 3)),
                   .b = element_type(op.kind, field(10, 3)),
                   .d = is_scaled ? Type::kF32 : kSums.at(field(4, 2)),
                   .scale = field(23, 1) != 0 ? Type::kUe8m0 : Type::kUe4m3,
                   .m = field(24, 5) << 4,
                   .n = field(17, 6) << 3,
                   .scales = op.scales,
                   .a_scale_byte = field(29, 2),
                   .b_scale_byte = field(4, 2),
                   .selector = is_scaled ? 0 : field(0, 2),
                   .negates = field(13, 1) != field(14, 1),
                   .saturates = field(3, 1) != 0,
                   .transposes_a = field(15, 1) != 0 && !op.a_in_tensor_memory,
                   .transposes_b = field(16, 1) != 0};
  const auto refuse = [&](const std::string& what) {
    issue.fail(fmt::format("the instruction descriptor of a tcgen05.mma, {:#010x}, {}", descriptor, what));
    return std::nullopt;
  };
  if (!has_valid_types(form)) return refuse("has types that its kind does not take");
  form.depth = (op.is_sparse ? 512 : 256) / form.element_bits();
  const bool is_deeper = form.is_dense_4_bit() && field(31, 1) != 0;
  if (is_deeper) {
    if (op.is_sparse || issue.context.worker->grid.spec.gpu->arch != 103)
      return refuse("asks for a depth of 96, which only dense products on sm_103a have");
    form.depth += form.depth / 2;
    form.scales += form.scales / 2;
  }
  if (!has_valid_shape(form))
    return refuse(fmt::format("has the shape {} by {}, which it cannot have", form.m, form.n));
  if ((field(2, 1) != 0) != op.is_sparse) return refuse("does not agree with the instruction on whether A is sparse");
  if (form.is_dense_4_bit() && (form.transposes_a || form.transposes_b)) return refuse("transposes 4-bit elements");
  if (is_scaled && !is_deeper && (form.a_scale_byte % form.scales != 0 || form.b_scale_byte % form.scales != 0))
    return refuse("selects scales that are not aligned to their number");
  return form;
}

QuarterPart ProductForm::part(uint32_t quarter, uint32_t first_lane) const {
  if (uses_half_the_lanes()) return {quarter * 16, 16, first_lane, 0, n};
  // With fewer than 128 rows, the quarters share out the columns too.
  const uint32_t down = block_rows() / kWarpSize, columns = n * down / kQuarters;
  return {quarter % down * kWarpSize, kWarpSize, 0, quarter / down * columns, columns};
}

SharedMatrix::Form ProductForm::shared_form(bool is_a, uint32_t rows) const {
  const uint32_t bits = ptx::bits_of(is_a ? a : b);
  return {.rows = rows,
          .words = is_a ? a_words() : b_words(),
          .transposed_bytes = (is_a ? transposes_a : transposes_b) ? element_bits() / 8 : 0,
          .packed_bits = bits < element_bits() ? bits : 0};
}

bool ZeroColumns::has(const ProductForm& form, uint32_t column) const {
  if (!any()) return false;
  // The manual's table and its examples disagree on which span is which. These are the examples'.
  const uint32_t zeroed = (bits_ >> 40 & 0xff) + 1, used = (bits_ >> 48 & 0xff) + 1;
  const uint32_t width = form.part(0, 0).columns, mask = column / width;
  const uint32_t place = (column % width + (bits_ >> (8 * mask) & 0xff)) % (zeroed + used);
  return (bits_ >> (32 + mask) & 1) != 0 ? place < zeroed : place >= used;
}

}  // namespace wg::engine::tensor_memory
