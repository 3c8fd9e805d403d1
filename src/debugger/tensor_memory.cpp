#include "debugger/tensor_memory.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/init/inspection.h"
#include "debugger/values/expression.h"
#include "debugger/values/format.h"
#include "engine/simt/tensor_memory.h"
#include "support/dim3_text.h"

namespace wg::debugger {

using engine::TensorMemory;

Reply tensor_allocations(const Threads& threads) {
  Reply reply{.table = {{"", "Block", "Columns", "Allocated at"}}};
  for (const engine::Block* block : threads.blocks()) {
    if (!block->tensor_memory) break;
    const auto& units = block->tensor_memory->books.units;
    for (uint32_t first = 0, end = 0; first < units.size(); first = end) {
      const std::optional<engine::Where>& made = units[end++].allocated;
      if (!units[first].is_live || !made) continue;
      const auto continues = [&](const TensorMemory::Unit& unit) {
        return unit.is_live && unit.allocated && unit.allocated->site == made->site;
      };
      while (end < units.size() && continues(units[end])) ++end;
      reply.table.push_back({"", position_text(block->position),
                             fmt::format("{}-{}", first * TensorMemory::kUnit, end * TensorMemory::kUnit - 1),
                             own_place(made->site)});
    }
  }
  return reply;
}

Reply tensor_cells(View& view, const Request& request) {
  if (!view.thread || !view.thread->warp->block->tensor_memory) throw InputError("no kernel here uses tensor memory");
  engine::Block& block = *view.thread->warp->block;
  const Value given = evaluate(parse_expression(request.text), view);
  const Bytes address = contents(given, view);
  if (!given.type->is_integer() || address.undefined_bits() != 0)
    throw InputError("`tmem` needs a defined integer: a column, plus 65536 times a lane");
  const uint64_t lane = address.bits() >> 16, first = address.bits() & 0xffff;
  const uint64_t end = first + std::min<uint64_t>(request.count, TensorMemory::kColumns);
  if (lane >= uint64_t{TensorMemory::kQuarters} * engine::kWarpSize)
    throw InputError(fmt::format("tensor memory has no lane {}", lane));
  for (uint64_t column = first; column < end; ++column) {
    if (column >= TensorMemory::kColumns || !block.tensor_memory->books.units[column / TensorMemory::kUnit].is_live)
      throw InputError(fmt::format("column {} of tensor memory is not allocated", column));
  }
  // As in tcgen05.ld, an address may leave out the warp's own quarter.
  const auto quarter = static_cast<uint32_t>(
      lane < engine::kWarpSize ? view.thread->warp->index % TensorMemory::kQuarters : lane / engine::kWarpSize);
  Reply reply;
  for (uint32_t inside = lane % engine::kWarpSize; inside < engine::kWarpSize; ++inside) {
    std::string& line = reply.lines.emplace_back(fmt::format("lane {}:", quarter * engine::kWarpSize + inside));
    for (auto column = static_cast<uint32_t>(first); column < end; ++column) {
      const engine::TensorCell cell{quarter, column, inside};
      const Value word{.type = integer_type(4, false),
                       .bytes = Bytes::of(block.tensor_memory->at(cell), 4, check::undefined_bits(block, cell))};
      line += "  " + format_value(word, view, request.format != 0 ? request.format : 'f');
    }
  }
  return reply;
}

}  // namespace wg::debugger
