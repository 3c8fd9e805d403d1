// tensormap.replace and tensormap.cp_fenceproxy, as plain stores and loads of our own layout.
#include <algorithm>
#include <cstddef>

#include "engine/isa/async/async.h"
#include "engine/isa/lanewise.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/values.h"
#include "engine/simt/tensor_map.h"

namespace wg::engine {
namespace {

using ptx::Type;
using Element = TensorMap::Element;

struct Field {
  std::string_view name;
  size_t offset;
  uint8_t bytes;
  unsigned count;  // of an array
};

constexpr std::array<Field, 10> kFields = {{
    {"global_address", offsetof(TensorMap, address), 8, 0},
    {"rank", offsetof(TensorMap, rank), 1, 0},
    {"box_dim", offsetof(TensorMap, box), 2, TensorMap::kMaxRank},
    {"global_dim", offsetof(TensorMap, extents), 8, TensorMap::kMaxRank},
    {"global_stride", offsetof(TensorMap, strides), 8, TensorMap::kMaxRank - 1},
    {"element_stride", offsetof(TensorMap, element_strides), 1, TensorMap::kMaxRank},
    {"elemtype", offsetof(TensorMap, element), 1, 0},
    {"interleave_layout", offsetof(TensorMap, interleave), 1, 0},
    {"swizzle_mode", offsetof(TensorMap, swizzle), 1, 0},
    {"fill_mode", offsetof(TensorMap, fills_nan), 1, 0},
}};

uint32_t plus_one(uint32_t value) { return value + 1; }

/// The instruction numbers three of the types otherwise than the driver does.
uint64_t element_for(int64_t number) {
  constexpr int64_t kFirst = 8;
  constexpr std::array kMoved = {Element::kF32Ftz, Element::kF64, Element::kBf16};
  return number >= kFirst && number < kFirst + 3 ? static_cast<uint64_t>(kMoved[number - kFirst])
                                                 : static_cast<uint64_t>(number);
}

void decode_replace(Decoder& decoder) {
  decoder.skip({"tile", "b1024"});
  const auto* field = std::ranges::find_if(kFields, [&](const Field& f) { return decoder.take(f.name); });
  if (field == kFields.end()) decoder.reject("the field is unknown");
  MemoryOp op{.space = take_space(decoder), .element_bytes = field->bytes};
  const Type type = decoder.take_type();
  const int64_t ordinal = field->count != 0 ? decoder.integer(1) : 0;
  if (ordinal < 0 || (field->count != 0 && ordinal >= field->count)) decoder.reject("the tensor has no such dimension");
  const Reg given = field->name == "elemtype" ? decoder.constant(element_for(decoder.integer(1)), Width::k32)
                                              : decoder.source(field->count != 0 ? 2 : 1, type);
  const Reg value = decoder.temporary(field->bytes == 8 ? Width::k64 : Width::k32);
  emit_resize(decoder.builder(), value, given, type);
  if (field->name == "rank") decoder.emit(scalar<plus_one>(), kCarry, {value}, {value});
  const Reg address = address_of(decoder, decoder.operand(0), op);
  // Triton builds a whole map in the kernel, from zeros. It cannot do so without this field.
  if (field->name == "box_dim" && ordinal == 0) {
    MemoryOp mark = op;
    mark.element_bytes = sizeof(TensorMap::magic);
    mark.offset += static_cast<int32_t>(offsetof(TensorMap, magic));
    emit_store(decoder, mark, address, {decoder.constant(TensorMap::kMagic, Width::k32)});
  }
  op.offset += static_cast<int32_t>(field->offset + static_cast<size_t>(ordinal) * field->bytes);
  emit_store(decoder, op, address, {value});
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
  if (decoder.integer(2) != sizeof(TensorMap)) decoder.reject("the size must be 128");
  const auto meet = [&] {
    decoder.emit_collective(&run_warp_meeting, Opcode::kWarpBarrier, {}, {}, decoder.constant(kAllLanes, Width::k32));
  };
  MemoryOp to{.space = ptx::Space::kGlobal, .element_bytes = 8}, from{.space = ptx::Space::kShared, .element_bytes = 8};
  const Reg target = address_of(decoder, decoder.operand(0), to),
            source = address_of(decoder, decoder.operand(1), from);
  meet();
  for (size_t at = 0; at < sizeof(TensorMap); at += 16, to.offset += 16, from.offset += 16) {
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
