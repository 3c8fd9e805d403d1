// The frees that the host makes itself. Most of them first wait for the work that could use the memory.
#pragma once

#include <cstdint>

#include "device/memory/array.h"
#include "device/model/call.h"
#include "device/model/work.h"

namespace wg::device {

/// These three accept null where the real calls do, and report an `invalid-free` for what they cannot free.
void free_device(Call& call, Address at);
void free_host(Call& call, Address at);
void unregister_host(Call& call, Address at);

/// Ends one use of what `open_import` returned. The last one waits for the context's work, as cudaFree does.
void close_import(Call& call, Address at);

/// Frees it now, without waiting: work that uses it, other than that in `after`, is a stream race or a use after free.
void release(Call& call, memory::Allocation& allocation, const check::StreamClock& after = {});

/// They wait for the context's work, as cudaFree does.
void destroy(Call& call, Array& array);
void destroy(Call& call, MipmappedArray& array);

/// The range must hold whole mappings of the virtual memory API.
void unmap(Call& call, Address at, uint64_t bytes);

}  // namespace wg::device
