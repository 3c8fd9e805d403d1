#pragma once

#include <string>

#include "builds/machine/words.h"

namespace wg::builds {

/// Whether it could be the name of a Python package or module, such as "flash-attn" or "vllm._C".
bool is_package_name(std::string_view name);
/// The libraries of a package, as `python` would find it from the working folder. Throws InputError if it finds none of
/// that name.
Words package_libraries(const std::string& name, const std::string& python);

}  // namespace wg::builds
