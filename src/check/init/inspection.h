// What the init check knows of a running launch, for a debugger. With the check off, everything is defined.
#pragma once

#include <cstdint>

#include "engine/simt/tensor_memory.h"
#include "memory/allocation.h"

namespace wg::check {

/// One byte of global, shared or local memory. One pointer is set; a stack's offset is interleaved.
struct ShadowedByte {
  memory::Allocation* allocation = nullptr;
  engine::Block* block = nullptr;
  engine::Warp* warp = nullptr;
  uint64_t offset = 0;
};

// Masks of the undefined bits.
uint8_t undefined_bits(const ShadowedByte& byte);
uint64_t undefined_bits(engine::Frame& frame, engine::Row row, unsigned lane);
uint32_t undefined_bits(const engine::Block& block, engine::TensorCell cell);

void define(const ShadowedByte& byte);
void define(engine::Frame& frame, engine::Row row, unsigned lane);

}  // namespace wg::check
