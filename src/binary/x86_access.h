// How an instruction of the host's code touches memory.
#pragma once

#include <cstdint>

namespace wg::binary {

struct X86Access {
  unsigned bytes = 1;    // of its memory operand; 1 unless it is sure to touch them all
  bool repeats = false;  // it copies or fills as many such operands as %rcx says
};

/// Reads no byte past the instruction's end, and may be called in a signal handler.
X86Access access_of(const uint8_t* instruction);

}  // namespace wg::binary
