// Advice, prefetches and attachments of managed memory. They are checked and remembered, and move nothing.
#pragma once

#include "device/call.h"
#include "device/work.h"

namespace wg::device {

/// By the number of a cudaMemoryAdvise or CUmem_advise.
void advise(Call& call, Address at, uint64_t bytes, int advice, int location);
void prefetch(Call& call, Stream& stream, Address at, uint64_t bytes, int location);
void attach(Call& call, Stream& stream, Address at, uint64_t bytes, unsigned flags);
/// By the number of a cudaMemRangeAttribute or CUmem_range_attribute.
void range_attribute(Call& call, Address at, uint64_t bytes, int which, void* value, size_t value_bytes);

}  // namespace wg::device
