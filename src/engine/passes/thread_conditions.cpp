#include "engine/passes/thread_conditions.h"

#include <algorithm>
#include <numeric>

#include "engine/simt/context.h"

namespace wg::engine {
namespace {

constexpr unsigned kDeepestCondition = 24;
constexpr int kFarBlocks = 1 << 14;

/// Integer arithmetic, comparisons and shuffles. Other handlers may look at the launch.
bool runs_by_itself(const Listing& listing, const Operation& op) {
  const auto is_wide = [](Reg reg) { return reg.width == Width::k64; };
  if (op.result_count + op.source_count > Instr::kInlineRows || std::ranges::any_of(listing.sources(op), is_wide) ||
      std::ranges::any_of(listing.results(op), is_wide))
    return false;
  const bool compares = listing.results(op)[0].width == Width::kPred;
  return op.is(Opcode::kShuffle) || (is_lanewise(op.detail.opcode) && (compares || op.flow.rule != Flow::Rule::kMix));
}

}  // namespace

uint16_t ThreadConditions::excluded_bits(Reg predicate, bool wanted, unsigned depth) {
  if (predicate.constant || def_use_.definitions(predicate.id).empty() || depth == kDeepestCondition) return 0;
  const auto [known, added] = excluded_.try_emplace({predicate.id, wanted});
  if (!added) return known->second;
  uint32_t bits = kThreads - 1;
  const Rows* rows = evaluate(predicate, Block::kUnknown);
  if (rows == nullptr && wanted) rows = most_that_pass(predicate);
  if (rows != nullptr) {
    for (uint32_t warp = 0; warp < rows->size(); ++warp) {
      const LaneMask passing = wanted ? (*rows)[warp][0] : ~(*rows)[warp][0];
      for (const unsigned lane : lanes_of(passing)) bits &= ~(warp * kWarpSize + lane);
    }
    return known->second = static_cast<uint16_t>(bits);
  }
  for (const uint32_t at : def_use_.definitions(predicate.id)) {
    const Operation& op = listing_.operations[at];
    uint32_t settled = 0;  // by one source alone
    if (op.is(Opcode::kCopy) || op.flow.rule == (wanted ? Flow::Rule::kAnd : Flow::Rule::kOr)) {
      for (const Reg source : listing_.sources(op)) settled |= excluded_bits(source, wanted, depth + 1);
    }
    bits &= settled;
  }
  return known->second = static_cast<uint16_t>(bits);
}

/// A mask such as `block * 1024 + thread < 1` lets most threads through in the first block. It is known by this: all
/// would pass it in a block far below that one, and none in a block far above.
const ThreadConditions::Rows* ThreadConditions::most_that_pass(Reg predicate) {
  const auto is_everywhere = [&](Block block, LaneMask lanes) {
    const Rows* rows = evaluate(predicate, block);
    return rows != nullptr && std::ranges::all_of(*rows, [&](const auto& row) { return row[0] == lanes; });
  };
  const bool is_bound = is_everywhere(Block::kFarAbove, 0) && is_everywhere(Block::kFarBelow, kAllLanes);
  return is_bound ? evaluate(predicate, Block::kFirst) : nullptr;
}

/// A kernel that serves several arrays subtracts from it the first block of the array that it has chosen.
bool ThreadConditions::is_block_number(const Operation& op) const {
  const auto is_made_by = [&](Reg reg, size_t least, auto test) {
    if (reg.constant || def_use_.definitions(reg.id).size() < least) return false;
    return std::ranges::all_of(def_use_.definitions(reg.id),
                               [&](uint32_t at) { return test(listing_.operations[at]); });
  };
  const auto is_number = [&](const Operation& each) { return each.is(Opcode::kBlockValue); };
  const auto is_constant = [&](const Operation& each) {
    return each.is(Opcode::kCopy) && listing_.sources(each)[0].constant;
  };
  const auto are_terms = [&](Reg a, Reg b) { return is_made_by(a, 1, is_number) && is_made_by(b, 2, is_constant); };
  if (!op.is(Opcode::kAdd)) return is_number(op);
  const auto terms = listing_.sources(op);
  return are_terms(terms[0], terms[1]) || are_terms(terms[1], terms[0]);
}

const ThreadConditions::Rows* ThreadConditions::evaluate(Reg reg, Block block, unsigned depth) {
  if (depth == kDeepestCondition) return nullptr;
  auto& values = values_[static_cast<size_t>(block)];
  if (!values.try_emplace(reg.id).second) return values[reg.id].get();
  std::unique_ptr<Rows> agreed;
  for (const uint32_t at : def_use_.definitions(reg.id)) {
    std::unique_ptr<Rows> rows = run(listing_.operations[at], reg, block, depth);
    if (!rows || (agreed && *agreed != *rows)) return nullptr;
    agreed = std::move(rows);
  }
  return (values[reg.id] = std::move(agreed)).get();
}

const ThreadConditions::Rows* ThreadConditions::evaluate_source(const Operation& op, Reg reg, Block block,
                                                                unsigned depth) {
  const auto at = static_cast<uint32_t>(&op - listing_.operations.data());
  const std::span<const uint32_t> definitions = def_use_.definitions(reg.id);
  const auto later = std::ranges::lower_bound(definitions, at);
  if (definitions.size() == 1 || later == definitions.begin() || depth == kDeepestCondition)
    return evaluate(reg, block, depth);
  const uint32_t latest = later[-1], first = std::ranges::upper_bound(blocks_, at, {}, &BasicBlock::first)[-1].first;
  if (latest < first || listing_.operations[latest].detail.guarded) return evaluate(reg, block, depth);
  auto& values = values_[static_cast<size_t>(block)];
  const uint64_t key = uint64_t{latest + 1} << 32 | reg.id;
  if (values.try_emplace(key).second) values[key] = run(listing_.operations[latest], reg, block, depth);
  return values[key].get();
}

std::unique_ptr<ThreadConditions::Rows> ThreadConditions::run(const Operation& op, Reg result, Block block,
                                                              unsigned depth) {
  if (block != Block::kUnknown && result.width == Width::k32 && is_block_number(op)) {
    auto number = std::make_unique<Rows>();
    for (auto& row : *number) row.fill((static_cast<int>(block) - static_cast<int>(Block::kFirst)) * kFarBlocks);
    return number;
  }
  if (op.is(Opcode::kThreadIndex) && op.imm == 0) {
    auto numbers = std::make_unique<Rows>();
    for (uint32_t warp = 0; warp < numbers->size(); ++warp)
      std::iota((*numbers)[warp].begin(), (*numbers)[warp].end(), warp * kWarpSize);
    return numbers;
  }
  if (!runs_by_itself(listing_, op)) return nullptr;
  alignas(64) std::array<Rows::value_type, Instr::kInlineRows> scratch{};
  std::array<const Rows*, Instr::kInlineRows> inputs{};
  Instr instr{.imm = op.imm, .result_count = op.result_count, .source_count = op.source_count};
  instr.rows = instr.op.data();
  size_t output = 0;
  for (uint32_t i = 0; i < uint32_t{op.result_count} + op.source_count; ++i) {
    const Reg reg = listing_.operands[op.first_operand + i];
    instr.op[i] = Row(i * sizeof scratch[0], reg.width, false);
    if (i < op.result_count) {
      if (reg.id == result.id) output = i;
    } else if (reg.constant) {
      const auto bits = static_cast<uint32_t>(listing_.constants[reg.id].bits);
      scratch[i].fill(reg.width == Width::kPred && bits != 0 ? kAllLanes : bits);
    } else if (inputs[i] = evaluate_source(op, reg, block, depth + 1); inputs[i] == nullptr) {
      return nullptr;
    }
  }
  Context context{.bases = {reinterpret_cast<uint8_t*>(scratch.data())}, .active = kAllLanes, .lanes = kAllLanes};
  auto rows = std::make_unique<Rows>();
  for (size_t warp = 0; warp < rows->size(); ++warp) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != nullptr) scratch[i] = (*inputs[i])[warp];
    }
    op.handler(context, &instr);
    (*rows)[warp] = scratch[output];
  }
  return rows;
}

}  // namespace wg::engine
