#include "engine/passes/thread_conditions.h"

#include <algorithm>
#include <numeric>

#include "engine/simt/context.h"

namespace wg::engine {
namespace {

constexpr unsigned kDeepestCondition = 24;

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
  if (const Rows* rows = evaluate(predicate, 0)) {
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

const ThreadConditions::Rows* ThreadConditions::evaluate(Reg reg, unsigned depth) {
  if (depth == kDeepestCondition) return nullptr;
  if (!values_.try_emplace(reg.id).second) return values_[reg.id].get();
  std::unique_ptr<Rows> agreed;
  for (const uint32_t at : def_use_.definitions(reg.id)) {
    std::unique_ptr<Rows> rows = run(listing_.operations[at], reg, depth);
    if (!rows || (agreed && *agreed != *rows)) return nullptr;
    agreed = std::move(rows);
  }
  return (values_[reg.id] = std::move(agreed)).get();
}

std::unique_ptr<ThreadConditions::Rows> ThreadConditions::run(const Operation& op, Reg result, unsigned depth) {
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
    } else if (inputs[i] = evaluate(reg, depth + 1); inputs[i] == nullptr) {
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
