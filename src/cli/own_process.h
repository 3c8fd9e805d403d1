// Makes the command's own process fit to work in, however it was started.
#pragma once

#include <string_view>

#include "support/function_ref.h"

namespace wg::cli {

/// Calls `main` so that no file takes the number of a closed standard stream, a write past `ulimit -f` is an error and
/// no signal, and the stack is deep whatever `ulimit -s` is. The programs that it starts see none of this.
int run_guarded(FunctionRef<int()> main);

/// write_all for a descriptor that is shared with programs, which may have made it non-blocking.
bool write_shared(int fd, std::string_view text);

}  // namespace wg::cli
