// Tells a breakpoint in host code, where the debugger never stops, from one in a kernel.
#pragma once

#include <string>

#include "debugger/wire/protocol.h"

namespace wg::cli {

/// Whether the executable has host code at that place, in a function that none of its PTX has. False if it cannot tell,
/// as for a line in a program that was built without -g.
bool is_host_code(const debugger::Breakpoint& breakpoint, const std::string& executable);

}  // namespace wg::cli
