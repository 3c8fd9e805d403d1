// Prefetches and attachments of managed memory. They are checked and take their place in a stream, and move nothing.
#pragma once

#include <cstdint>

#include "device/model/call.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::device {

void prefetch(Call& call, Stream& stream, Address at, uint64_t bytes, int location);

void attach(Call& call, Stream& stream, Address at, uint64_t bytes, unsigned flags);

}  // namespace wg::device
