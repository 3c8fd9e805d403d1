// mov, with its packing and unpacking forms.
#include <fmt/core.h>

#include "engine/isa/lanewise.h"
#include "engine/isa/special_registers.h"
#include "engine/isa/table.h"
#include "engine/isa/values.h"
#include "engine/isa/word_pairs.h"

namespace wg::engine {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Type;

uint32_t pack_halves(uint16_t low, uint16_t high) { return uint32_t{high} << 16 | low; }
std::pair<uint16_t, uint16_t> unpack_halves(uint32_t word) { return {word, word >> 16}; }

/// `imm` is the number of bits in a part.
const Instr* run_pack(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active)) {
    uint64_t whole = 0, shift = 0;
    for (const Row part : instr->sources()) {
      whole |= context.value(part, lane) % (uint64_t{1} << instr->imm) << shift;
      shift += instr->imm;
    }
    context.set_value(instr->op[0], lane, whole);
  }
  return instr + 1;
}

const Instr* run_unpack(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active)) {
    uint64_t whole = context.value(instr->sources()[0], lane);
    for (const Row part : instr->results()) {
      context.set_value(part, lane, whole % (uint64_t{1} << instr->imm));
      whole >>= instr->imm;
    }
  }
  return instr + 1;
}

Type bits_type(Decoder& decoder, size_t bits) {
  const auto type = ptx::parse_type(fmt::format("b{}", bits));
  if (!type || bits < 8) decoder.reject("the vector does not fit the type");
  return *type;
}

void emit_packing(Decoder& decoder, bool packs, Reg whole, const Regs& parts, unsigned part_bits) {
  if (parts.size() == 1)
    return packs ? emit_resize(decoder.builder(), whole, parts[0], Type::kB64)
                 : emit_resize(decoder.builder(), parts[0], whole, Type::kB64);
  if (parts.size() == 2 && part_bits == 32) {
    const WordPair words = {parts[0], parts[1]};
    packs ? emit_join(decoder.builder(), whole, words) : emit_split(decoder.builder(), words, whole);
    return;
  }
  Handler handler = packs ? &run_pack : &run_unpack;
  if (parts.size() == 2 && part_bits == 16) handler = packs ? simd<pack_halves>() : simd<unpack_halves>();
  decoder.emit(handler, kMove, packs ? Regs{whole} : parts, packs ? parts : Regs{whole}, part_bits);
}

void decode_packing(Decoder& decoder, Type type, bool packs) {
  const ptx::Operand& vector = decoder.operand(packs ? 1 : 0);
  if (vector.items.size() != 2 && vector.items.size() != 4) decoder.reject("a vector has two or four elements");
  const Type part = bits_type(decoder, ptx::bits_of(type) / vector.items.size());
  const Regs parts = packs ? decoder.sources(vector, part) : decoder.results(vector, part);
  const Regs wholes = packs ? decoder.results(decoder.operand(0), type) : decoder.sources(decoder.operand(1), type);
  const auto each = static_cast<ptrdiff_t>(parts.size() / wholes.size());
  for (ptrdiff_t i = 0; i < std::ssize(wholes); ++i) {
    emit_packing(decoder, packs, wholes[i], {parts.begin() + i * each, parts.begin() + (i + 1) * each},
                 ptx::bits_of(part));
  }
}

void decode_move(Decoder& decoder) {
  const bool vectors = decoder.take_one_of({"v2", "v4"}).has_value();
  const Type type = decoder.take_type();
  const auto is_vector = [&](size_t at) {
    return decoder.operand(at).kind == Kind::kVector && decoder.operand(at).items.size() != 1;
  };
  if (!vectors && is_vector(0) != is_vector(1)) return decode_packing(decoder, type, is_vector(1));
  const ptx::Operand& from = decoder.operand(1);
  if (from.kind == Kind::kName && from.value == 0 && special_register_width(from.name) == width_of(type)) {
    return emit_special_register(decoder.builder(), decoder.result(0, type), from.name);
  }
  Regs sources = decoder.sources(from, type);
  const Regs results = decoder.results(decoder.operand(0), type);
  if (sources.size() != results.size()) decoder.reject("the vectors differ in length");
  for (size_t i = 1; i < sources.size(); ++i) {  // the results may overwrite them
    const Reg copy = decoder.temporary(sources[i].width);
    emit_resize(decoder.builder(), copy, sources[i], type);
    sources[i] = copy;
  }
  for (size_t i = 0; i < sources.size(); ++i) emit_resize(decoder.builder(), results[i], sources[i], type);
}

std::optional<StackSlot> depot_object(const Decoder& decoder) {
  const FrameLayout& frame = decoder.builder().frame();
  if (decoder.operand_count() != 3 || !frame.is_depot_pointer(decoder.operand(1))) return std::nullopt;
  return decoder.operand(2).kind == Kind::kInteger ? frame.depot_object(decoder.operand(2).value) : std::nullopt;
}

/// `add.u64 %rd, %SPL, 32` takes the address of a local variable.
void decode_local_variable(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Reg result = decoder.result(0, type);
  const Reg address = result.width == Width::k64 ? result : decoder.temporary(Width::k64);
  emit_stack_address(decoder.builder(), address, depot_object(decoder).value_or(StackSlot()));
  if (result.width != Width::k64) emit_resize(decoder.builder(), result, address, type);
}

}  // namespace

void add_moves(InstructionTable& table) {
  table.add("mov", decode_move);
  table.add("add", decode_local_variable, [](const Decoder& decoder) { return depot_object(decoder).has_value(); });
}

}  // namespace wg::engine
