// What may be freed, and the end of an allocation's life. queue/frees.h says when that comes.
#pragma once

#include <cstdint>

#include "device/model/call.h"
#include "device/model/work.h"
#include "memory/allocation.h"

namespace wg::device {

/// Who is asked to free a pointer.
enum class Freer : uint8_t { kDevice, kHost, kRegistry };

/// The allocation that starts at `at`, if `freer` may free it. Otherwise it reports an `invalid-free`, and throws.
memory::Allocation& freeable(Call& call, Address at, Freer freer);
/// The same for a free in a stream.
memory::Allocation& freeable_in_stream(Call& call, Address at);

/// The program may count on the memory being its to allocate again from the moment it asks for the free.
void refund(memory::Allocation& allocation);
/// Details::free has run.
void end_life(memory::Allocation& allocation);

}  // namespace wg::device
