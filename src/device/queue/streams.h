// Making and destroying streams.
#pragma once

#include "device/model/call.h"
#include "device/model/stream.h"

namespace wg::device {

/// `flags` is a CUstream_flags.
Stream& create_stream(Call& call, unsigned flags, int priority);

void destroy_stream(Call& call, const void* handle);

}  // namespace wg::device
