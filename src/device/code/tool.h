// Starts a compiler from inside the program.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace wg::device {

/// Returns 0 or an errno. The tool does not run under warpgrind, nor inherit the program's signal settings. One that is
/// given an `input` is a filter, whose messages are dropped.
int start_tool(std::vector<std::string> words, int output, pid_t& pid, int input = -1);

}  // namespace wg::device
