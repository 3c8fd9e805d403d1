// Turns the addresses of a host stack into functions and source lines. It runs outside the user's process.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "report/finding.h"

namespace wg::binary {

class DebugObject;

class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();

  /// The stack as its author would write it: inlined calls expanded, and without nvcc's launch stubs, the wrappers in
  /// CUDA's headers, or the start-up code beneath main. Device frames pass through. Without debug information a frame
  /// has only its function, and without symbols only its object and offset.
  report::Stack resolve(const report::Stack& stack);

  /// The host function in `path` that has code at this line of `file`, or an empty string.
  std::string function_at(const std::string& path, const std::string& file, int line);

  /// Whether nvcc embedded device code in the executable or library at `path`.
  bool has_device_code(const std::string& path);

 private:
  DebugObject& object(const std::string& path);

  std::map<std::string, std::unique_ptr<DebugObject>> objects_;
};

/// Drops the frames that resolve() promises to hide. A stack that has no others is left as it is.
report::Stack without_plumbing(report::Stack stack);

}  // namespace wg::binary
