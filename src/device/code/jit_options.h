// The options of the driver's JIT compiler and linker, as the calls that load or link code take them.
#pragma once

#include "device/code/code.h"

namespace wg::device {

/// Notes in `code` what they change, and empties their logs. `options` is an array of CUjit_option or cudaJitOption.
void apply_jit_options(Code& code, unsigned count, const int* options, void** values);

}  // namespace wg::device
