// txq, suq and istypep.
#include "engine/isa/table.h"
#include "engine/isa/texture/objects.h"
#include "engine/simt/worker.h"

namespace wg::engine {
namespace {

/// Layers are counted along the first axis that a layer lacks, and the axes after that one are 0.
uint32_t size_along(const Texture& texture, uint64_t axis, uint32_t level) {
  if (level >= texture.levels.size()) return 0;
  const auto& size = texture.levels[level].size;
  if (axis < texture.dimensions) return size[axis];
  if (axis > texture.dimensions) return 0;
  if (texture.surface) return texture.layered || texture.cube ? size[2] : 0;
  if (texture.layered) return size[2] / (texture.cube ? 6 : 1);
  return axis == 1 ? 1 : 0;
}

template <bool Surface>
const Instr* ask(Context& context, const Instr* instr) {
  for_each_object(context, instr, Surface, [&](const Texture& texture, LaneMask lanes) {
    for (const unsigned lane : lanes_of(lanes)) {
      const uint32_t level = context.row<uint32_t>(instr->sources()[1])[lane];
      context.set_value(instr->rows[0], lane, size_along(texture, instr->imm, level));
    }
  });
  return instr + 1;
}

void decode_query(Decoder& decoder) {
  const auto query = decoder.take_one_of({"width", "height", "depth"});
  if (!query) decoder.reject("an object answers only queries of its size, on a GPU too");
  const Reg level = decoder.take("level") ? decoder.source(2, ptx::Type::kU32) : decoder.constant(0, Width::k32);
  const Reg handle = handle_of(decoder, decoder.operand(1));
  decoder.emit(decoder.opcode() == "suq" ? ask<true> : ask<false>, {Opcode::kThreadValue, kMix, effect::kTextures},
               {decoder.result(0, decoder.take_type())}, {handle, level}, *query);
}

/// `imm` is 0 for a texture, 1 for a surface and 2 for a sampler, which no object is by itself.
const Instr* test_type(Context& context, const Instr* instr) {
  const TextureTable* table = context.worker->grid.spec.gpu->textures;
  for (const unsigned lane : lanes_of(context.active)) {
    const auto entry = table != nullptr ? table->find(context.value(instr->rows[1], lane)) : TextureTable::Entry{};
    context.set_value(instr->rows[0], lane, entry.texture && instr->imm == (entry.texture->surface ? 1U : 0U) ? 1 : 0);
  }
  return instr + 1;
}

void decode_type_test(Decoder& decoder) {
  const auto type = decoder.take_one_of({"texref", "surfref", "samplerref"});
  if (!type) decoder.reject("the type is missing");
  const Reg handle = decoder.source(1, ptx::Type::kB64);
  decoder.emit(test_type, kMix, {decoder.result(0, ptx::Type::kPred)}, {handle}, *type);
}

}  // namespace

void add_texture_queries(InstructionTable& table) {
  table.add({"txq", "suq"}, decode_query);
  table.add("istypep", decode_type_test);
}

}  // namespace wg::engine
