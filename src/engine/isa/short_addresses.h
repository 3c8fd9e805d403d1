// 32-bit addresses of local memory and of a kernel's parameters, which LLVM's "short pointers" and so Triton use.
//
// Such an address is the lower half of the full one. That loses which local variable it came from, so it may reach
// the thread's whole stack.
#pragma once

#include "engine/isa/decoder.h"

namespace wg::engine {

/// Sets `to` to the full address of `from` plus `by`. A 64-bit `from` may hold a full address, or a short one.
void emit_full_address(Decoder& decoder, Reg to, Reg from, ptx::Space space, int64_t by);

}  // namespace wg::engine
