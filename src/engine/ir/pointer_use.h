// What a kernel does through a pointer among its parameters, as far as its code shows.
#pragma once

#include <cstdint>

namespace wg::engine {

struct Listing;

enum class PointerUse : uint8_t { kUnknown, kUnused, kRead, kAtomic, kWrite };

/// For the eight bytes at `offset` in the kernel's parameters, which lie in the parameter that starts at `parameter`.
PointerUse use_of_pointer(const Listing& kernel, uint32_t parameter, uint32_t offset);

}  // namespace wg::engine
