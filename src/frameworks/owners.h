// Whose code a file is. Only a whole package or soname counts, so no folder of the user's changes a verdict.
#pragma once

#include <string_view>

#include "frameworks/framework.h"

namespace wg::frameworks {

/// By the path of a library, a header or a Python file. kUser if it is no framework's.
const Framework& owner_of(std::string_view path);

/// Whether the file is installed below a Python package such as "cupyx/jit".
bool is_in_package(std::string_view path, std::string_view package);

/// What to do about a library that cannot run here, if that is not to rebuild it: it is a framework's own, or came with
/// a Python package. Otherwise empty.
std::string_view help_for_prebuilt(std::string_view path);

/// Whether a qualified C++ name is in a framework's namespace.
bool is_framework_name(std::string_view name);

}  // namespace wg::frameworks
