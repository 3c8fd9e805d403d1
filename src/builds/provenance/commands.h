// The commands of earlier builds, so that a run can say how to build again. A command may hold a password, as in the
// address of a package index. So it stays in the user's cache folder, and a binary holds only its id.
#pragma once

#include <string>

namespace wg::builds {

/// `line` is one line for a shell. Returns its id.
std::string remember_command(const std::string& line);
/// Empty if it was built by someone else, or has been forgotten.
std::string recall_command(const std::string& id);

}  // namespace wg::builds
