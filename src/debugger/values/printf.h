// gdb's printf.
#pragma once

#include <string>
#include <string_view>

#include "debugger/values/value.h"

namespace wg::debugger {

/// `text` is a format in double quotes, and then expressions, with commas between. A value that is undefined or missing
/// is shown as `print` shows it, never as a number. Throws InputError.
std::string format_like_printf(std::string_view text, Scope& scope);

/// Throws InputError if `text` is not of that form, or if it assigns.
void check_printf(std::string_view text);

}  // namespace wg::debugger
