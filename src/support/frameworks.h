// Which code is a framework's own. Its caches are no leaks, and it checks its own calls, some of which only probe.
#pragma once

#include <cstdint>
#include <string_view>

namespace wg {

enum class Framework : uint8_t {
  kNone,
  kBinding,  // it only passes calls on, so its caller decides
  kPyTorch,
  kTriton,
  kCuPy,
  kNumba,
  kJax,
  kNvidia,  // its closed libraries
};

/// By the path of a library, a header or a Python file.
Framework framework_of(std::string_view path);

}  // namespace wg
