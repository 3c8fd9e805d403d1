// The arithmetic of the collectives.
#pragma once

#include <span>

#include "preload/libraries/nccl/signature.h"

namespace wg::preload::libraries::nccl {

/// Combines `count` elements of each input, in the order of the ranks. Floats narrower than 32 bits are combined as f32
/// and rounded once. `to` may be one of the inputs.
void reduce(Element element, Reduction reduction, std::span<const uint8_t* const> inputs, uint64_t count, uint8_t* to);

/// Multiplies the elements by one of their own type.
void scale(Element element, const uint8_t* factor, uint64_t count, uint8_t* elements);

}  // namespace wg::preload::libraries::nccl
