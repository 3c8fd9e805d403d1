// What a kernel's code says of it, with nothing loaded or run. Both functions throw InputError.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/ir/opcode.h"
#include "engine/ir/pointer_use.h"
#include "ptx/linker.h"

namespace wg::engine {

/// Of the kernel and all that it can call.
Effects effects_of(const ptx::Linker& linker, const ptx::Definition& kernel);

/// For the eight bytes at `offset` in parameter number `parameter`.
PointerUse use_of_pointer(const ptx::Linker& linker, const ptx::Definition& kernel, size_t parameter, uint32_t offset);

}  // namespace wg::engine
