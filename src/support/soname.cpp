#include "support/soname.h"

namespace wg {

std::string_view library_name(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const size_t extension = file.rfind(".so");
  if (extension == std::string_view::npos ||
      file.find_first_not_of(".0123456789", extension + 3) != std::string_view::npos) {
    return {};
  }
  std::string_view name = file.substr(0, file.find('.'));
  // auditwheel adds a dash and eight hexadecimal digits, each time that it bundles a library.
  constexpr size_t kHashLength = 9;
  while (name.size() > kHashLength && name[name.size() - kHashLength] == '-' &&
         name.find_last_not_of("0123456789abcdef") == name.size() - kHashLength) {
    name.remove_suffix(kHashLength);
  }
  return name;
}

bool is_c_library(std::string_view path) {
  return path.ends_with("/libc.so.6") || path.ends_with("/libpthread.so.0") || path.ends_with("/libdl.so.2");
}

}  // namespace wg
