// tensormap.replace and tensormap.cp_fenceproxy, as plain loads and stores.
#include <algorithm>
#include <bit>

#include "engine/isa/async/async.h"
#include "engine/isa/lanewise.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/values.h"
#include "engine/simt/tensor_map.h"

namespace wg::engine {
namespace {

using ptx::Type;
namespace field = tensor_map_field;

struct NamedField {
  std::string_view name;
  TensorMapField field;
  unsigned count;  // of an array
};

constexpr std::array<NamedField, 11> kFields = {{
    {"global_address", field::kAddress, 0},
    {"rank", {field::kRank.first, field::kRank.bits}, 0},  // the operand has its bias already
    {"box_dim", field::kBox, TensorMap::kMaxRank},
    {"global_dim", field::kExtent, TensorMap::kMaxRank},
    {"global_stride", field::kStrideLow, TensorMap::kMaxRank - 1},
    {"element_stride", field::kElementStride, TensorMap::kMaxRank},
    {"elemtype", field::kElement, 0},
    {"interleave_layout", field::kInterleave, 0},
    {"swizzle_mode", field::kSwizzle, 0},
    {"swizzle_atomicity", field::kSwizzleAtom, 0},
    {"fill_mode", field::kFillsNan, 0},
}};

/// How a value goes into the bytes that hold its field.
struct Insertion {
  uint32_t mask;
  uint8_t dropped, bias, shift, unused;
};

uint32_t inserted(uint32_t old, uint64_t value, Imm imm) {
  const auto how = std::bit_cast<Insertion>(imm.bits);
  return (old & ~how.mask) | (static_cast<uint32_t>((value >> how.dropped) - how.bias) << how.shift & how.mask);
}

/// Sets a field of up to 32 bits to `value`, which has 64, without its lowest `dropped` bits.
void emit_field_store(Decoder& decoder, MemoryOp op, Reg address, TensorMapField to, Reg value, uint8_t dropped = 0) {
  const unsigned unit = to.first % 8 + to.bits <= 8 ? 8 : to.first % 16 + to.bits <= 16 ? 16 : 32;
  op.element_bytes = static_cast<uint8_t>(unit / 8);
  op.offset += static_cast<int32_t>(to.first / unit * op.element_bytes);
  const Reg old = to.bits == unit ? decoder.constant(0, Width::k32) : decoder.temporary(Width::k32);
  if (to.bits != unit) emit_load(decoder, op, {old}, address);
  const auto shift = static_cast<uint8_t>(to.first % unit);
  const Insertion how{UINT32_MAX >> (32 - to.bits) << shift, dropped, to.bias, shift, 0};
  const Reg word = decoder.temporary(Width::k32);
  decoder.emit(scalar<inserted>(), kCarry, {word}, {old, value}, std::bit_cast<uint64_t>(how));
  emit_store(decoder, op, address, {word});
}

void decode_replace(Decoder& decoder) {
  decoder.skip({"tile", "b1024"});
  const auto* named = std::ranges::find_if(kFields, [&](const NamedField& each) { return decoder.take(each.name); });
  if (named == kFields.end()) decoder.reject("the field is unknown");
  MemoryOp op{.space = take_space(decoder), .element_bytes = 8};
  const Type type = decoder.take_type();
  const int64_t ordinal = named->count != 0 ? decoder.integer(1) : 0;
  if (ordinal < 0 || (named->count != 0 && ordinal >= named->count)) decoder.reject("the tensor has no such dimension");
  const Reg address = address_of(decoder, decoder.operand(0), op);
  if (named->name == "elemtype") {
    const ElementCode code = ElementCode::of_ptx_number(static_cast<uint64_t>(decoder.integer(1)));
    emit_field_store(decoder, op, address, field::kElement, decoder.constant(code.element, Width::k64));
    return emit_field_store(decoder, op, address, field::kIsTf32, decoder.constant(code.is_tf32, Width::k64));
  }
  if (named->name == "swizzle_mode" && decoder.integer(1) > TensorMap::kWidestSwizzle)
    decoder.reject("the swizzle of 96 bytes");
  const Reg value = decoder.temporary(Width::k64);
  emit_resize(decoder.builder(), value, decoder.source(named->count != 0 ? 2 : 1, type), type);
  if (named->name == "global_address") return emit_store(decoder, op, address, {value});
  if (named->name != "global_stride") return emit_field_store(decoder, op, address, named->field[ordinal], value);
  emit_field_store(decoder, op, address, field::kStrideLow[ordinal], value, field::kStrideLowShift);
  emit_field_store(decoder, op, address, field::kStrideHigh[ordinal], value, field::kStrideHighShift);
}

const Instr* run_warp_meeting(Context& context, const Instr* instr) {
  for (Observer& observer : observers_of(context, Event::kBarrier))
    observer.on_warp_sync(*context.warp, context.active);
  return instr + 1;
}

/// The whole warp copies the map together.
void decode_map_copy(Decoder& decoder) {
  decoder.skip({"cp_fenceproxy", "global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"});
  decoder.skip({"cta", "cluster", "gpu", "sys"});
  if (decoder.integer(2) != sizeof(EncodedTensorMap)) decoder.reject("the size must be 128");
  const auto meet = [&] {
    decoder.emit_collective(&run_warp_meeting, Opcode::kWarpBarrier, {}, {}, decoder.constant(kAllLanes, Width::k32));
  };
  MemoryOp to{.space = ptx::Space::kGlobal, .element_bytes = 8}, from{.space = ptx::Space::kShared, .element_bytes = 8};
  const Reg target = address_of(decoder, decoder.operand(0), to),
            source = address_of(decoder, decoder.operand(1), from);
  meet();
  for (size_t at = 0; at < sizeof(EncodedTensorMap); at += 16, to.offset += 16, from.offset += 16) {
    const Regs words = {decoder.temporary(Width::k64), decoder.temporary(Width::k64)};
    emit_load(decoder, from, words, source);
    emit_store(decoder, to, target, words);
  }
  meet();
}

}  // namespace

void add_tensor_map_edits(InstructionTable& table) {
  table.add("tensormap", [](Decoder& decoder) {
    decoder.declare(effect::kTensorMaps);
    decoder.take("replace") ? decode_replace(decoder) : decode_map_copy(decoder);
  });
}

}  // namespace wg::engine
