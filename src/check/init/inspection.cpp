#include "check/init/inspection.h"

#include "check/init/definedness.h"
#include "check/init/init_checker.h"
#include "check/init/register_shadow.h"

namespace wg::check {
namespace {

/// Null if the byte has no shadow.
FlatShadow* flat_shadow(const ShadowedByte& byte) {
  auto* state = (byte.warp != nullptr ? byte.warp->block : byte.block)->attached.find<InitBlock>();
  if (state == nullptr || !state->followed || (byte.warp != nullptr && byte.warp->index >= state->warps.size()))
    return nullptr;
  FlatShadow& shadow = byte.warp != nullptr ? state->warps[byte.warp->index].stacks : state->shared;
  return byte.offset < shadow.size() ? &shadow : nullptr;
}

}  // namespace

uint8_t undefined_bits(const ShadowedByte& byte) {
  Undefined value;
  if (byte.allocation != nullptr) {
    value = Definedness::of(*byte.allocation).read(byte.offset, 1);
  } else if (const FlatShadow* shadow = flat_shadow(byte)) {
    value = shadow->read(byte.offset, 1);
  }
  return (value.origin & kConflicting) != 0 ? 0 : value.bits;  // racing writes did leave a value
}

uint64_t undefined_bits(engine::Frame& frame, engine::Row row, unsigned lane) {
  return RegisterShadow::of(frame).get(row, lane).bits;
}

uint32_t undefined_bits(const engine::Block& block, engine::TensorCell cell) {
  const auto* state = block.attached.find<InitBlock>();
  return state != nullptr && state->followed ? state->tensor_memory.get(cell).bits : 0;
}

void define(const ShadowedByte& byte) {
  if (byte.allocation != nullptr) {
    Definedness::of(*byte.allocation).define(byte.offset, 1);
  } else if (FlatShadow* shadow = flat_shadow(byte)) {
    shadow->define(byte.offset, 1);
  }
}

void define(engine::Frame& frame, engine::Row row, unsigned lane) {
  RegisterShadow::of(frame).clear(row, engine::lane_bit(lane));
}

}  // namespace wg::check
