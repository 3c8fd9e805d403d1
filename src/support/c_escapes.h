#pragma once

#include <string>
#include <string_view>

namespace wg {

/// The bytes that the inside of a C string literal stands for. nvcc writes a file's name so, with octal for non-ASCII.
std::string without_c_escapes(std::string_view text);
/// The reverse.
std::string with_c_escapes(std::string_view bytes);

}  // namespace wg
