// Advice on managed memory. It is checked and remembered, and moves nothing.
#pragma once

#include "device/model/call.h"
#include "device/model/work.h"

namespace wg::device {

/// The managed allocation that holds the range. Throws kInvalidValue.
memory::Allocation& managed_range(Call& call, Address at, uint64_t bytes);

/// By the number of a cudaMemoryAdvise or CUmem_advise.
void advise(Call& call, Address at, uint64_t bytes, int advice, int location);
void note_prefetch(Call& call, Address at, uint64_t bytes, int location);
/// By the number of a cudaMemRangeAttribute or CUmem_range_attribute.
void range_attribute(Call& call, Address at, uint64_t bytes, int which, void* value, size_t value_bytes);

}  // namespace wg::device
