// What warpgrind::carve of <warpgrind.h> compiles to: a prmt that leaves a shared address as it is, since the
// instruction reads only the low half of its selector. The upper half asks for the address to be bounded to as many
// bytes as the other operand gives. It gets a tag of its own for that (simt/addresses.h).
#include <fmt/core.h>

#include <algorithm>

#include "engine/isa/table.h"
#include "engine/isa/values.h"
#include "engine/simt/addresses.h"
#include "engine/simt/worker.h"

namespace wg::engine {
namespace {

constexpr int64_t kCarvingSelector = 0x7767'3210;

uint32_t carved_address(Worker& worker, uint32_t address, uint32_t bytes) {
  const uint32_t tag = shared_address::tag(address), offset = shared_address::offset(address);
  const SharedVariable* whole = tag != 0 ? worker.shared_variable(tag) : variable_at(worker.grid.shared, offset);
  if (whole == nullptr || offset < whole->offset || offset - whole->offset > whole->size) return address;
  // What lies beyond the whole stays out of bounds.
  const uint32_t start = offset - whole->offset, size = std::min(bytes, whole->size - start);
  auto part = std::ranges::find_if(worker.carved,
                                   [&](const auto& each) { return each->offset == offset && each->size == size; });
  const auto own_tag = static_cast<uint32_t>(worker.grid.shared.size() + 1 + (part - worker.carved.begin()));
  if (own_tag >= shared_address::kTags) return address;
  if (part == worker.carved.end()) {
    worker.carved.push_back(std::make_unique<SharedVariable>(
        SharedVariable{fmt::format("{}[{}:{}]", whole->name, start, start + size), offset, size}));
  }
  return shared_address::with_rank(shared_address::make(own_tag, offset), shared_address::rank(address));
}

const Instr* run_carve(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active)) {
    context.row<uint32_t>(instr->op[0])[lane] = carved_address(
        *context.worker, context.row<uint32_t>(instr->op[1])[lane], context.row<uint32_t>(instr->op[2])[lane]);
  }
  return instr + 1;
}

bool asks_to_carve(const Decoder& decoder) {
  const std::vector<ptx::Operand>& operands = decoder.statement().operands;
  return operands.size() == 4 && operands[3].kind == ptx::Operand::Kind::kInteger &&
         operands[3].value == kCarvingSelector && decoder.statement().text == "prmt.b32";
}

void decode_carve(Decoder& decoder) {
  const ptx::Type type = decoder.take_type();
  decoder.skip_operands(3);
  const Reg result = decoder.result(0, type), address = decoder.source(1, type), bytes = decoder.source(2, type);
  // A tag could spill into a matrix descriptor.
  if (std::ranges::any_of(decoder.builder().body().statements, takes_descriptors))
    return emit_resize(decoder.builder(), result, address, type);
  decoder.emit(&run_carve, kMix, {result}, {address, bytes});
}

}  // namespace

void add_carving(InstructionTable& table) { table.add("prmt", decode_carve, asks_to_carve); }

}  // namespace wg::engine
