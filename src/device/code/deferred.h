// Getting the code that `warpgrind build --ptx-only` left uncompiled. A program beside this library,
// warpgrind-deferred, does the compile or finds its result in the cache, so that no compiler is loaded into the user's
// process.
#pragma once

#include <string>
#include <string_view>

#include "report/finding.h"

namespace wg::device {

struct DeferredAnswer {
  enum class Kind : uint8_t { kFailure, kKernel, kFile, kLibrary };

  Kind kind = Kind::kFailure;
  std::string text;    // the PTX of one kernel or of its whole file, or a library's path
  std::string source;  // of a library
  report::Gap gap;     // of a failure. Its stack holds the line at fault, if that is known
};

// `binary` is the path of the executable or library that holds the recipe with this id. Each waits for the compile.

/// Of that kernel alone if that is quicker, and otherwise of its file. With no kernel, of the file.
DeferredAnswer deferred_ptx(const std::string& binary, std::string_view id, const std::string& kernel = {});
/// A file whose host code was put off too.
DeferredAnswer deferred_library(const std::string& binary, std::string_view id, bool is_executable);

}  // namespace wg::device
