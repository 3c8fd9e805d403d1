#include "engine/passes/assemble.h"

#include <algorithm>
#include <unordered_set>

#include "engine/simt/collective.h"
#include "engine/simt/control.h"

namespace wg::engine {
namespace {

template <class T>
uint32_t append_row(std::vector<CacheLine>& pool, T value) {
  const size_t first = pool.size();
  pool.resize(first + sizeof(T) * kWarpSize / sizeof(CacheLine));
  std::fill_n(reinterpret_cast<T*>(&pool[first]), kWarpSize, value);
  return static_cast<uint32_t>(first * sizeof(CacheLine));
}

std::vector<uint32_t> lay_out_constants(const Listing& listing, std::vector<CacheLine>& pool) {
  std::vector<uint32_t> offsets;
  for (const auto& [bits, width] : listing.constants) {
    const auto narrow = width == Width::kPred && bits != 0 ? kAllLanes : static_cast<uint32_t>(bits);
    offsets.push_back(width == Width::k64 ? append_row(pool, bits) : append_row(pool, narrow));
  }
  return offsets;
}

void choose_handlers(const Operation& op, uint32_t at, Instr& instr) {
  const Detail& detail = op.detail;
  instr.run = instr.body = op.handler;
  if (detail.has_target()) {
    instr.imm = static_cast<uint64_t>(int64_t{detail.target} - at);
    instr.run = instr.body = branch_handler(op.is(Opcode::kBranch), detail.guard_negated, detail.target <= at);
  } else if (detail.collective()) {
    instr.run = &run_collective;
  } else if (detail.guarded) {
    instr.run = guard_handler(detail.guard_negated);
  }
}

}  // namespace

void assemble(const Listing& listing, const RegisterRows& registers, Function& function) {
  const std::vector<uint32_t> constants = lay_out_constants(listing, function.constants);
  const auto add_operand = [&](Reg reg) {
    function.values.push_back(reg.id);
    return function.rows.emplace_back(reg.constant ? constants[reg.id] : registers.offsets[reg.id], reg.width,
                                      reg.constant);
  };

  // Operations point into `rows`, so it must never grow past this.
  function.rows.reserve(listing.operands.size() + listing.operations.size());
  function.code.reserve(listing.operations.size());
  for (const Operation& op : listing.operations) {
    Instr instr{.imm = op.imm,
                .rows = function.rows.data() + function.rows.size(),
                .result_count = op.result_count,
                .source_count = op.source_count,
                .flow = op.flow};
    for (uint32_t i = 0; i < uint32_t{op.result_count} + op.source_count; ++i) {
      const Row row = add_operand(listing.operands[op.first_operand + i]);
      if (i < Instr::kInlineRows) instr.op[i] = row;
    }
    if (op.detail.guarded) instr.guard = add_operand(op.guard);
    choose_handlers(op, static_cast<uint32_t>(function.code.size()), instr);
    function.code.push_back(instr);
    function.details.push_back(op.detail);
  }
  function.tables = listing.tables;
  function.register_bytes = registers.bytes;
  std::unordered_set<uint32_t> unread(registers.unset.begin(), registers.unset.end());
  for (uint32_t at = 0; at < listing.operations.size() && !unread.empty(); ++at) {
    const Operation& op = listing.operations[at];
    const auto note = [&](Reg reg) {
      if (!reg.constant && unread.erase(reg.id) != 0)
        function.unset.emplace_back(Row(registers.offsets[reg.id], listing.registers[reg.id], false), at);
    };
    std::ranges::for_each(listing.sources(op), note);
    if (op.detail.guarded) note(op.guard);
  }
}

}  // namespace wg::engine
