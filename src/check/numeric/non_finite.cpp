// NumberChecker: the births of NaNs and infinities, and their way through arithmetic.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>

#include "check/numeric/floats.h"
#include "check/numeric/number_checker.h"
#include "engine/isa/matrix/factors.h"
#include "engine/simt/non_finite.h"

namespace wg::check {
namespace {

using engine::Context;
using engine::Instr;
using engine::LaneMask;
using engine::lanes_of;
using engine::Row;
using engine::Width;

/// Masks use such a number in place of minus infinity, and it often overflows to that.
constexpr double kLeastMask = -1e9, kLowestHalf = -65504;
constexpr uint32_t kDryRowBytes = 256;
/// The exponent bits that the upper half of a NaN or an infinity has in every format.
constexpr uint64_t kCommonExponent = 0x7c00;

uint64_t cell_at(const void* cells, Row row, unsigned lane) {
  return row.width() == Width::k64 ? static_cast<const uint64_t*>(cells)[lane]
                                   : static_cast<const uint32_t*>(cells)[lane];
}

/// Calls `visit(row, element)` for the operands that one element of the result is computed from.
template <class Visit>
void for_each_operand(const Instr& instr, FloatLayout from, FloatLayout to, unsigned element, Visit visit) {
  const bool packs = to.count == 2 && from.count == 1;
  for (size_t index = 0; index < instr.source_count; ++index) {
    if (!packs || index == 1 - element) visit(instr.sources()[index], from.count == 2 ? element : 0);
  }
}

/// The lanes in which an element is an infinity or a NaN, or with `only_nans` a NaN.
LaneMask non_finite_lanes(const void* cells, FloatLayout layout, unsigned element, bool only_nans) {
  const auto test = [&]<class Cell>(const Cell* row) {
    const Cell sign = Cell{1} << (layout.format->bits - 1);
    const Cell least = sign - (sign >> layout.format->exponent_bits) + (only_nans ? 1 : 0);
    const unsigned shift = element * layout.format->bits;
    return engine::lanes_where([&](unsigned lane) { return (row[lane] >> shift & (sign - 1)) >= least; });
  };
  return layout.format->bits == 64 ? test(static_cast<const uint64_t*>(cells))
                                   : test(static_cast<const uint32_t*>(cells));
}

struct HasInfiniteFloat {
  template <engine::Simd Level>
  static bool run(const Context& context, std::span<const Row> rows) {
    return std::ranges::any_of(rows, [&](Row row) {
      return engine::has_full_exponent<Level>(context.row<uint32_t>(row), engine::kExponentOf<uint32_t>);
    });
  }
};

LaneMask non_finite_lanes(const Context& context, std::span<const Row> rows, ptx::Type type) {
  // This is asked twice for each product of bf16 or tf32.
  static const auto has_any =
      engine::SimdVariants<HasInfiniteFloat, bool, const Context&, std::span<const Row>>::best();
  if (type == ptx::Type::kF32 && !has_any(context, rows)) return 0;
  // A matrix's registers are full.
  const FloatLayout layout = FloatLayout::of(type == ptx::Type::kF16    ? ptx::Type::kF16x2
                                             : type == ptx::Type::kBf16 ? ptx::Type::kBf16x2
                                                                        : type);
  LaneMask lanes = 0;
  for (const Row row : rows) {
    for (unsigned element = 0; element < layout.count && row.width() != Width::kPred; ++element)
      lanes |= non_finite_lanes(context.row<uint8_t>(row), layout, element, false);
  }
  return lanes;
}

/// The logarithm of 0 is exactly minus infinity, and a mask's large negative number stands for that.
bool is_meant(FloatClass made, std::span<const double> operands) {
  const auto is_mask = [](double operand) { return operand <= kLeastMask || operand == kLowestHalf; };
  return made == FloatClass::kMinusInfinity &&
         ((operands.size() == 1 && operands[0] == 0) || std::ranges::any_of(operands, is_mask));
}

report::Finding describe_birth(FloatClass made, const NumberFormat& format, std::string_view from) {
  const bool is_nan = made == FloatClass::kNan;
  const std::string_view value = is_nan ? "NaN" : made == FloatClass::kPlusInfinity ? "inf" : "-inf";
  return {.kind = report::Kind::kNonFinite,
          .message = fmt::format("{} that a kernel makes from {}", is_nan ? "a NaN" : "an infinity", from),
          .notes = {fmt::format("{} is made as {} from {}", value, format.name, from)}};
}

/// The result's cells, with the frame's registers left as they are.
void run_dry(const Context& context, const Instr& instr, std::span<engine::CacheLine> scratch) {
  Context view = context;
  view.bases[0] = reinterpret_cast<uint8_t*>(scratch.data());
  view.watchers = 0;
  Instr copy = instr;
  copy.rows = copy.op.data();
  for (uint32_t i = 0; i <= instr.source_count; ++i) {
    const Width width = instr.op[i].width();
    copy.op[i] = Row(i * kDryRowBytes, width, false);
    std::memcpy(view.row<uint8_t>(copy.op[i]), context.row<uint8_t>(instr.op[i]),
                width == Width::kPred ? sizeof(LaneMask)
                : width == Width::k64 ? kDryRowBytes
                                      : kDryRowBytes / 2);
  }
  instr.body(view, &copy);
}

}  // namespace

void NumberChecker::on_non_finite(Context& context, const Instr& instr, const void* cells) {
  if (!state_of(*context.block).followed || launch_.intent().expects_overflow) return;
  const engine::Detail& detail = context.frame->function->detail(&instr);
  const FloatLayout to = FloatLayout::of(detail.result_type), from = FloatLayout::of(detail.source_type);
  const Row result = instr.results()[0];
  for (unsigned element = 0; element < to.count; ++element) {
    LaneMask infinite = non_finite_lanes(cells, to, element, false) & context.active;
    if (infinite == 0) continue;
    LaneMask nans = non_finite_lanes(cells, to, element, true) & infinite;
    for_each_operand(instr, from, to, element, [&](Row row, unsigned part) {
      if (from.count == 0) return;
      infinite &= ~non_finite_lanes(context.row<uint8_t>(row), from, part, false);
      if (nans != 0) nans &= ~non_finite_lanes(context.row<uint8_t>(row), from, part, true);
    });
    if ((infinite | nans) == 0 || !may_follow(context, instr)) continue;
    NumberShadow& shadow = NumberShadow::of(*context.frame);
    for (const unsigned lane : lanes_of(infinite | nans)) {
      const Mark old = shadow.get(result, lane);
      if ((old.bits & to.mark(element)) != 0) continue;  // an earlier value is its cause
      const FloatClass made = to.class_at(cell_at(cells, result, lane), element);
      std::vector<double> operands;
      for_each_operand(instr, from, to, element, [&](Row row, unsigned part) {
        const uint64_t cell = context.value(row, lane);
        operands.push_back(from.count != 0 ? from.format->decode(from.element(cell, part))
                                           : static_cast<int32_t>(cell));
      });
      if (is_meant(made, operands)) continue;
      const Origin origin = give_birth(context, instr, lane, made == FloatClass::kNan ? 1 : 0, [&] {
        return describe_birth(made, *to.format, fmt::format("{:.7g}", fmt::join(operands, " and ")));
      });
      shadow.set(result, lane, {old.bits | to.mark(element), origin});
    }
  }
}

void NumberChecker::follow_non_finite(const Context& context, const Instr& instr, const engine::Detail& detail,
                                      LaneMask lanes, Marks& results) {
  const Row result = instr.results()[0];
  const FloatLayout to = FloatLayout::of(detail.result_type), from = FloatLayout::of(detail.source_type);
  const bool computes_floats = to.count != 0 && from.count != 0;
  // A comparison or a conversion to an integer ends it.
  const bool ends = result.width() == Width::kPred || (from.count != to.count && !computes_floats);
  if (ends || instr.source_count >= Instr::kInlineRows) return;
  std::array<engine::CacheLine, Instr::kInlineRows * kDryRowBytes / sizeof(engine::CacheLine)> scratch;
  run_dry(context, instr, scratch);
  const NumberShadow& shadow = NumberShadow::of(*context.frame);
  for (const unsigned lane : lanes_of(lanes)) {
    const uint64_t cell = cell_at(scratch.data(), result, lane);
    Mark& mark = results[lane];
    for (unsigned element = 0; element < to.count; ++element) {
      const FloatClass made = to.class_at(cell, element);
      Origin cause = 0, same = 0;
      bool explained = false;  // by an operand that has no mark, as when max passes over a NaN
      for_each_operand(instr, from, to, element, [&](Row row, unsigned part) {
        const Mark operand = shadow.get(row, lane);
        const bool marked = (operand.bits & from.mark(part)) != 0;
        const bool alike = from.class_at(context.value(row, lane), part) == made;
        if (marked && cause == 0) cause = operand.origin;
        if (marked && alike) same = operand.origin;
        explained |= alike && !marked;
      });
      const Origin origin = same != 0 ? same : explained ? 0 : cause;
      if (made != FloatClass::kFinite && origin != 0) mark = {mark.bits | to.mark(element), origin};
    }
    if (computes_floats) continue;
    // Libraries round, pack and change signs with integer instructions.
    for (const Row row : instr.sources()) {
      const Mark operand = shadow.get(row, lane);
      for (unsigned shift = 0; shift < 64; shift += 16) {
        if ((operand.bits >> shift & 0xffff) != 0 && (cell >> shift & kCommonExponent) == kCommonExponent)
          mark = {mark.bits | uint64_t{0xffff} << shift, operand.origin};
      }
    }
  }
}

void NumberChecker::watch_product(Context& context, const Instr& product, bool has_run) {
  const engine::Detail& detail = context.frame->function->detail(&product);
  const std::span<const Row> sources = product.sources().first(product.source_count - 1);
  const size_t accumulators = std::min<size_t>(product.result_count, sources.size());
  if (!has_run) {
    was_finite_ = ~non_finite_lanes(context, sources.last(accumulators), detail.result_type);
    return;
  }
  const LaneMask made = non_finite_lanes(context, product.results(), detail.result_type) & was_finite_ & context.active;
  if (made == 0 || launch_.intent().expects_overflow ||
      non_finite_lanes(context, sources.first(sources.size() - accumulators), detail.source_type) != 0 ||
      (detail.source_type == ptx::Type::kUe8m0 && !engine::matrix::has_finite_factors(context, product)) ||
      !may_follow(context, product))
    return;
  const FloatLayout to =
      FloatLayout::of(detail.result_type == ptx::Type::kF16 ? ptx::Type::kF16x2 : detail.result_type);
  NumberShadow& shadow = NumberShadow::of(*context.frame);
  for (const Row row : product.results()) {
    for (unsigned element = 0; element < to.count; ++element) {
      for (const unsigned lane : lanes_of(non_finite_lanes(context.row<uint8_t>(row), to, element, false) & made)) {
        const Origin origin = give_birth(context, product, lane, 0, [&] {
          return describe_birth(to.class_at(context.value(row, lane), element), *to.format,
                                "a product of finite matrices");
        });
        shadow.set(row, lane, {shadow.get(row, lane).bits | to.mark(element), origin});
      }
    }
  }
}

void NumberChecker::on_tensor_overflow(Context& context, const engine::TensorOverflow& overflow) {
  if (of(context) == nullptr || launch_.intent().expects_overflow || !may_follow(context, *overflow.instr)) return;
  const FloatLayout to = FloatLayout::of(overflow.type);
  const Origin origin = give_birth(context, *overflow.instr, engine::first_lane(overflow.issuers), 0, [&] {
    return describe_birth(overflow.is_negative ? FloatClass::kMinusInfinity : FloatClass::kPlusInfinity, *to.format,
                          "a product of finite matrices");
  });
  state_of(*overflow.owner).tensor_memory.set(overflow.cell, {static_cast<uint32_t>(to.mark(0)), origin});
}

void NumberChecker::watch_atomic(Context& context, const engine::Access& access, bool has_run) {
  const FloatLayout layout = FloatLayout::of(context.frame->function->detail(access.instr).result_type);
  // Sums in the wider formats do not overflow in practice, and watching them would slow every histogram.
  if (layout.count == 0 || layout.format->bits != 16 || access.issuers != 0 || launch_.intent().expects_overflow)
    return;
  const auto class_there = [&](unsigned lane, uint32_t at) {
    uint16_t bits = 0;
    std::memcpy(&bits, access.pointer(lane) + at, sizeof bits);
    return class_of(*layout.format, bits);
  };
  LaneMask finite = access.lanes;
  for (const unsigned lane : lanes_of(access.lanes)) {
    for (uint32_t at = 0; at < access.bytes; at += 2) {
      const FloatClass found = class_there(lane, at);
      if (found == FloatClass::kFinite) continue;
      finite &= ~engine::lane_bit(lane);
      if (!has_run || !engine::has_lane(was_finite_, lane)) continue;
      const Origin origin = give_birth(context, *access.instr, lane, 0,
                                       [&] { return describe_birth(found, *layout.format, "an atomic sum"); });
      put(context, marks_of(context, access, true), lane, access.offsets[lane] + at, 2, {0xffff, origin});
    }
  }
  if (has_run) return;
  was_finite_ = finite;
  for (const Row row : access.stored) {
    for (unsigned element = 0; element < layout.count; ++element)
      was_finite_ &= ~non_finite_lanes(context.row<uint8_t>(row), layout, element, false);
  }
}

}  // namespace wg::check
