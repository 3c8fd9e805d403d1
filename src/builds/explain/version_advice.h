// Variables that follow from the version tables, such as `arch_first_cuda` from `arch`.
#pragma once

#include <string>
#include <string_view>

#include "support/function_ref.h"

namespace wg::builds::logs {

/// Gives the value of another variable, or nothing.
using Lookup = FunctionRef<std::string(std::string_view)>;

/// Empty if `name` is no such variable, or the tables do not say.
std::string version_advice(std::string_view name, const Lookup& get);

}  // namespace wg::builds::logs
