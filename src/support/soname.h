#pragma once

#include <string_view>

namespace wg {

/// "libcufft" for the soname or path of a shared library such as libcufft.so.11, or for the libcufft-0c2a3f5e.so.11
/// that a wheel makes of it. "_ctypes" for _ctypes.cpython-311-x86_64-linux-gnu.so. Empty for any other kind of file.
std::string_view library_name(std::string_view path);

/// Before release 2.34, glibc kept its threads and dlopen() in files of their own.
bool is_c_library(std::string_view path);

}  // namespace wg
