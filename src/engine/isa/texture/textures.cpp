// tex and tld4.
//
// A result is made of up to sixteen texels, and an observer follows values only from memory into registers. So each
// look-up has four spare registers for each channel, which its reads name as their targets, and a last operation for
// each result lists them among its sources.
#include <algorithm>

#include "engine/isa/small_floats.h"
#include "engine/isa/table.h"
#include "engine/isa/texture/objects.h"
#include "engine/isa/texture/texels.h"
#include "engine/simt/access.h"

namespace wg::engine {
namespace {

using ptx::Type;

constexpr size_t kChannels = 4, kSpareTexels = 4;
/// The tap behind each result of a gather: anticlockwise from the lower left.
constexpr std::array<unsigned, 4> kGatherOrder = {2, 3, 1, 0};

/// Its sources: the handle, layer and coordinates; the level or the gradients; the offsets; the spare registers.
struct alignas(8) Form {
  Geometry geometry;
  Lookup::Level level = Lookup::Level::kBase;
  bool whole = false, has_offsets = false, gather = false;
  uint8_t gathered_channel = 0;
  std::array<uint8_t, 2> unused{};
};

Lookup read_lookup(const Context& context, const Instr* instr, Form form, unsigned lane) {
  const Row* source = instr->sources().data() + 1;
  const auto next = [&] { return context.row<uint32_t>(*source++)[lane]; };
  const unsigned axes = form.geometry.dimensions;
  Lookup lookup{form.geometry.dimensions, form.geometry.cube, form.whole, form.gather, form.level};
  if (form.geometry.layered) lookup.layer = next();
  for (unsigned axis = 0; axis < axes; ++axis) lookup.coordinates[axis] = next();
  if (form.level == Lookup::Level::kGiven) lookup.lod = form.whole ? static_cast<float>(next()) : bits_float(next());
  if (form.level == Lookup::Level::kFromGradients) {
    for (auto* gradient : {&lookup.dx, &lookup.dy}) {
      for (unsigned axis = 0; axis < axes; ++axis) (*gradient)[axis] = bits_float(next());
    }
  }
  // An offset has four bits.
  for (unsigned axis = 0; form.has_offsets && axis < axes; ++axis)
    lookup.offsets[axis] = static_cast<int32_t>(next() << 28) >> 28;
  return lookup;
}

struct LaneTexels {
  Taps taps;
  std::array<Texel, Taps::kMost> texels;
};

/// Reads tap `index` of each lane that has one.
void read_taps(Context& context, const Instr* instr, const Texture& texture, LaneMask lanes, unsigned index,
               std::array<LaneTexels, kWarpSize>& all) {
  const TexelFormat format = texture.format;
  std::array<uint64_t, kWarpSize> addresses;
  LaneMask readers = 0;
  for (const unsigned lane : lanes_of(lanes)) {
    if (index >= all[lane].taps.count) continue;
    const Tap& tap = all[lane].taps.taps[index];
    all[lane].texels[index] = tap.address == Tap::kBorder ? border_texel(texture) : Texel{};
    addresses[lane] = tap.address;
    if (tap.reads()) readers |= lane_bit(lane);
  }
  MemoryOp op{.space = ptx::Space::kGlobal, .trait = Trait::kReadOnly};
  op.element_bytes = format.channel_bytes;
  op.elements = format.channels;
  Access access;
  begin_access(access, instr, op, format.bytes());
  access.loaded =
      instr->sources().last(kSpareTexels * kChannels).subspan(index % kSpareTexels * kChannels, format.channels);
  const auto move = [&](const Access& valid) {
    for (const unsigned lane : lanes_of(valid.lanes)) all[lane].texels[index] = unpack(format, valid.pointer(lane));
  };
  access_memory(context, access, addresses.data(), readers, format.bytes(), std::ref(move));
}

const Instr* look_up(Context& context, const Instr* instr) {
  const auto form = instr->as<Form>();
  for_each_object(context, instr, false, [&](const Texture& texture, LaneMask lanes) {
    std::array<LaneTexels, kWarpSize> all;
    unsigned most = 0;
    for (const unsigned lane : lanes_of(lanes)) {
      find_taps(texture, read_lookup(context, instr, form, lane), all[lane].taps);
      most = std::max(most, all[lane].taps.count);
    }
    for (unsigned index = 0; index < most; ++index) read_taps(context, instr, texture, lanes, index, all);
    for (const unsigned lane : lanes_of(lanes)) {
      const auto& [taps, texels] = all[lane];
      for (unsigned result = 0; result < kChannels; ++result) {
        constexpr Tap kAlone{0, Tap::kWhole};
        context.row<uint32_t>(instr->rows[result])[lane] =
            form.gather
                ? filter(texture, form.gathered_channel, {&kAlone, 1}, &texels[kGatherOrder[result] % taps.count])
                : filter(texture, result, std::span(taps.taps).first(taps.count), texels.data());
      }
    }
  });
  return instr + 1;
}

const Instr* set_true(Context& context, const Instr* instr) {
  context.set_predicate(instr->rows[0], kAllLanes);
  return instr + 1;
}

/// `imm` counts the leading sources that are packed as halves; with none, the first is moved as it is.
const Instr* deliver(Context& context, const Instr* instr) {
  const uint32_t *low = context.row<uint32_t>(instr->rows[1]), *high = context.row<uint32_t>(instr->rows[2]);
  auto* result = context.row<uint32_t>(instr->rows[0]);
  for (const unsigned lane : lanes_of(context.active)) {
    const uint32_t upper = instr->imm == 2 ? float_to_half(bits_float(high[lane])) << 16 : 0;
    result[lane] = instr->imm == 0 ? low[lane] : float_to_half(bits_float(low[lane])) | upper;
  }
  return instr + 1;
}

Regs temporaries(Decoder& decoder, size_t count) {
  Regs made(count);
  std::ranges::generate(made, [&] { return decoder.temporary(Width::k32); });
  return made;
}

void emit_results(Decoder& decoder, Form form, Type type, const Regs& values, const Regs& spares) {
  const ptx::Operand& target = decoder.operand(0);
  const bool asks_residence = target.kind == ptx::Operand::Kind::kPair;
  const Regs results = decoder.results(asks_residence ? target.items[0] : target, type);
  const size_t packed = type == Type::kF16x2 ? 2 : 1;
  if (results.size() * packed != kChannels) decoder.reject("the result does not have four channels");
  for (size_t result = 0; result < results.size(); ++result) {
    Regs sources = {values[result * packed], values[result * packed + packed - 1]};
    if (form.gather) sources.push_back(spares[kGatherOrder[result] * kChannels + form.gathered_channel]);
    for (size_t spare = 0; !form.gather && spare < spares.size(); ++spare) {
      if (spare % kChannels / packed == result) sources.push_back(spares[spare]);
    }
    decoder.emit(deliver, kMix, {results[result]}, sources, type == Type::kF16x2 || type == Type::kF16 ? packed : 0);
  }
  // Only sparse arrays have texels that are not resident.
  if (asks_residence) decoder.emit(set_true, kDefined, {decoder.result(target.items[1], Type::kPred)}, {});
}

void decode_lookup(Decoder& decoder) {
  Form form{.geometry = Geometry::take(decoder), .gather = decoder.opcode() == "tld4"};
  if (form.gather) form.gathered_channel = static_cast<uint8_t>(decoder.take_one_of({"r", "g", "b", "a"}).value_or(0));
  form.level = static_cast<Lookup::Level>(decoder.take_one_of({"base", "level", "grad"}).value_or(0));
  decoder.skip({"v4", "v2"});
  const Type type = decoder.take_type(), coordinate_type = decoder.take_type();
  form.whole = coordinate_type != Type::kF32;
  if (ptx::bits_of(coordinate_type) != 32 || (ptx::bits_of(type) != 32 && type != Type::kF16) ||
      (form.whole && (form.geometry.cube || form.gather)))
    decoder.reject("the types do not fit");

  Regs sources = handle_and_coordinates(decoder, decoder.operand(1), form.geometry, coordinate_type);
  size_t next = 2;
  const auto append = [&](unsigned count, Type as) {
    for (const Reg source : leading_sources(decoder, decoder.operand(next++), count, as)) sources.push_back(source);
  };
  if (form.level == Lookup::Level::kGiven) append(1, coordinate_type);
  for (int i = 0; form.level == Lookup::Level::kFromGradients && i < 2; ++i)
    append(form.geometry.dimensions, Type::kF32);
  form.has_offsets = next < decoder.operand_count() && decoder.operand(next).kind == ptx::Operand::Kind::kVector;
  if (form.has_offsets) append(form.geometry.dimensions, Type::kS32);
  if (next != decoder.operand_count()) decoder.reject("depth comparisons are not supported");

  const Regs spares = temporaries(decoder, kSpareTexels * kChannels), values = temporaries(decoder, kChannels);
  decoder.emit([](Context&, const Instr* instr) { return instr + 1; }, Opcode::kThreadValue, spares, {});
  sources.insert(sources.end(), spares.begin(), spares.end());
  decoder.emit(look_up, {Opcode::kOtherAccess, kMix, effect::kTextures}, values, sources,
               std::bit_cast<uint64_t>(form));
  emit_results(decoder, form, type, values, spares);
}

}  // namespace

void add_textures(InstructionTable& table) { table.add({"tex", "tld4"}, decode_lookup); }

}  // namespace wg::engine
