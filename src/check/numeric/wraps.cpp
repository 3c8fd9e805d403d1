// NumberChecker: the births of wrapped integers, and their way through arithmetic.
#include <fmt/core.h>

#include "check/numeric/number_checker.h"

namespace wg::check {
namespace {

using engine::Context;
using engine::Instr;
using engine::Opcode;
using engine::Row;
using engine::Width;
using Exact = __int128_t;
using Operands = std::array<Exact, 3>;

constexpr Exact kWordValues = Exact{1} << 32;
/// A value that 64 bits would not hold either is meant to wrap.
constexpr Exact kLargestFixable = Exact{1} << 62;

bool fits_word(Exact value) { return value >= INT32_MIN && value <= INT32_MAX; }
uint32_t excess_of(Exact value) { return static_cast<uint32_t>((value - static_cast<int32_t>(value)) / kWordValues); }

Exact held_value(const Context& context, Row row, unsigned lane) { return context.row<int32_t>(row)[lane]; }

Exact true_value(const Context& context, Row row, unsigned lane) {
  const RegisterShadow::Value mark = NumberShadow::of(*context.frame).get(row, lane);
  const bool counts = (mark.origin & (kWrapped | kSpoiled)) == kWrapped;
  return held_value(context, row, lane) + (counts ? static_cast<int32_t>(mark.unknown) * kWordValues : 0);
}

template <class Value>
Operands operands_of(const Context& context, const Instr& instr, unsigned lane, Value value) {
  Operands operands{};
  for (size_t i = 0; i < std::min<size_t>(instr.source_count, operands.size()); ++i)
    operands[i] = value(context, instr.sources()[i], lane);
  return operands;
}

Exact exact_result(Opcode opcode, const Instr& instr, const Operands& x) {
  switch (opcode) {
    case Opcode::kSubtract:
      return x[0] - x[1];
    case Opcode::kMultiply:
    case Opcode::kMultiplyAdd:
      return x[0] * x[1] + x[2];
    case Opcode::kShiftLeft:
      return x[0] * (Exact{1} << instr.imm);
    case Opcode::kAddImmediate:
      return x[0] + static_cast<int32_t>(instr.imm);
    default:
      return x[0] + x[1];
  }
}

std::string formula_of(Opcode opcode, const Instr& instr, const Operands& x) {
  if (opcode == Opcode::kShiftLeft) return fmt::format("{} * {}", x[0], Exact{1} << instr.imm);
  if (opcode == Opcode::kMultiplyAdd) return fmt::format("{} * {} + {}", x[0], x[1], x[2]);
  return fmt::format("{} {} {}", x[0], opcode == Opcode::kAdd ? '+' : opcode == Opcode::kSubtract ? '-' : '*', x[1]);
}

/// Whether the result is right as it stands, with the operands taken as signed numbers or with one of its terms as an
/// unsigned one. A remainder by a constant is computed as `x - x / 3 * 3`, in which `x` may be too large for an int.
bool is_in_range(Opcode opcode, const Operands& x, Exact exact) {
  const bool adds = opcode == Opcode::kAdd, subtracts = opcode == Opcode::kSubtract;
  const auto is_high = [](Exact term) { return term < 0 && fits_word(term); };
  const bool may_be_larger = ((adds || subtracts) && is_high(x[0])) || (adds && is_high(x[1])) || is_high(x[2]);
  return fits_word(exact) || (may_be_larger && fits_word(exact + kWordValues)) ||
         (subtracts && is_high(x[1]) && fits_word(exact - kWordValues));
}

bool is_sum_or_product(Opcode opcode) { return opcode >= Opcode::kAdd && opcode <= Opcode::kShiftLeft; }

}  // namespace

void NumberChecker::on_wrap(Context& context, const Instr& instr, Origin flags) {
  if (!may_follow(context, instr)) return;
  const Opcode opcode = context.frame->function->detail(&instr).opcode;
  NumberShadow& shadow = NumberShadow::of(*context.frame);
  const Row result = instr.results()[0];
  const engine::LaneMask fresh = context.active & ~(traces(*context.warp) ? followed_lanes_ : 0);
  for (const unsigned lane : engine::lanes_of(fresh)) {
    const Operands operands = operands_of(context, instr, lane, held_value);
    const Exact exact = exact_result(opcode, instr, operands);
    if (is_in_range(opcode, operands, exact)) continue;
    // A hash's excuse must not reach an index on its line, which without line information is the whole kernel.
    const Origin origin = give_birth(context, instr, lane, (flags & kHashLike) != 0 ? 3 : 2, [&] {
      const std::string formula = formula_of(opcode, instr, operands);
      return report::Finding{
          .kind = report::Kind::kIntegerOverflow,
          .message = fmt::format("an integer that wraps in {}", formula),
          .notes = {fmt::format("{} = {} wraps to {}", formula, exact, static_cast<int32_t>(exact))},
          .help = "convert an operand to a 64-bit type before this operation, not its result afterwards"};
    });
    shadow.set(result, lane, {UINT64_MAX, origin | kWrapped | flags, excess_of(exact)});
  }
}

void NumberChecker::excuse_if_hash(Origin origin) {
  if ((origin & kHashLike) != 0 && excused_.insert(origin).second) births_.excuse(origin);
}

NumberChecker::Mark NumberChecker::follow_sum(const Context& context, const Instr& instr, Opcode opcode, unsigned lane,
                                              Origin origin) {
  const Operands operands = operands_of(context, instr, lane, true_value);
  const Exact exact = exact_result(opcode, instr, operands);
  if (is_in_range(opcode, operands, exact)) return {};
  if (exact < kLargestFixable && exact > -kLargestFixable) return {UINT64_MAX, origin, excess_of(exact)};
  return {UINT64_MAX, origin | kHashLike, 1};
}

NumberChecker::Mark NumberChecker::follow_wrap(const Context& context, const Instr& instr, const engine::Detail& detail,
                                               unsigned lane) {
  using Rule = engine::Flow::Rule;
  const NumberShadow& shadow = NumberShadow::of(*context.frame);
  Origin origin = 0;
  Row marked;
  for (const Row row : instr.sources()) {
    const Origin found = shadow.get(row, lane).origin;
    if ((found & kWrapped) == 0 || (origin & kSpoiled) != 0) continue;
    origin = found;
    marked = row;
  }
  const Mark spoiled{UINT64_MAX, origin | kSpoiled};
  const Rule rule = instr.flow.rule;
  const Width width = instr.results()[0].width();
  const auto value = [&](size_t index) { return context.value(instr.sources()[index], lane); };

  if (marked.width() == Width::kPred) {
    // The other operand of a conjunction may settle it.
    const size_t other = instr.sources()[0] == marked ? 1 : 0;
    const bool settled = (rule == Rule::kAnd && value(other) == 0) || (rule == Rule::kOr && value(other) == 1);
    return settled && shadow.get(instr.sources()[other], lane).bits == 0 ? Mark() : spoiled;
  }
  // Masking and mixing bits is what hashes do. A compiler writes a sum as an `or` where no bits overlap.
  const bool adds = rule == Rule::kOr && (value(0) & value(1)) == 0;
  if (rule == Rule::kBitwise || rule == Rule::kAnd || (rule == Rule::kOr && !adds)) return {};
  if ((origin & kSpoiled) != 0) return width == Width::kPred ? Mark() : spoiled;

  const bool is_signed = detail.source_type == ptx::Type::kS32;
  if (!adds && !is_sum_or_product(detail.opcode)) excuse_if_hash(origin);
  if (width == Width::kPred) {
    const Operands held = operands_of(context, instr, lane, held_value),
                   meant = operands_of(context, instr, lane, true_value);
    const bool differs = rule != Rule::kEquality && (held[0] < held[1]) != (meant[0] < meant[1]);
    return is_signed && differs && (origin & kDifference) == 0 ? spoiled : Mark();
  }
  if (width == Width::k32 && (adds || is_sum_or_product(detail.opcode)))
    return follow_sum(context, instr, adds ? Opcode::kAdd : detail.opcode, lane, origin);
  if (is_signed)
    return rule == Rule::kCarry || (width == Width::k16 && !ptx::is_float(detail.result_type)) ? Mark() : spoiled;
  // An unsigned index is wrong too if it has passed 2^32.
  const bool indexes = detail.source_type == ptx::Type::kU32 && width == Width::k64 && is_sum_or_product(detail.opcode);
  return indexes && true_value(context, marked, lane) >= kWordValues ? spoiled : Mark();
}

}  // namespace wg::check
