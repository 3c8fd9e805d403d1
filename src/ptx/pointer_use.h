// What a kernel does through a pointer among its parameters, as far as its text shows.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wg::ptx {

struct Function;

enum class PointerUse : uint8_t { kUnknown, kUnused, kRead, kAtomic, kWrite };

/// For the eight bytes at `offset` in parameter number `parameter`. Throws InputError.
PointerUse use_of_pointer(const Function& kernel, size_t parameter, uint32_t offset);

}  // namespace wg::ptx
