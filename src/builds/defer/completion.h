// Doing, for a run, a compile that the build put off. The results are kept in the user's cache folder under the
// recipe's key, so every process and every later run shares them, and an edit to one file leaves those of the others
// valid.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "builds/machine/cache.h"
#include "builds/provenance/recipe.h"

namespace wg::builds {

/// The compiler refused. what() is its output, and `log` a file that holds it.
struct CompileError : std::runtime_error {
  CompileError(const std::string& output, std::string log) : std::runtime_error(output), log(std::move(log)) {}

  std::string log;
};

/// Its members throw CompileError, and InputError for anything else that stands in the way.
class Completion {
 public:
  explicit Completion(Recipe recipe);

  std::string file_ptx();
  /// The PTX of this kernel alone. Nothing if it must come from file_ptx, or that is as quick.
  std::optional<std::string> kernel_ptx(const std::string& kernel);
  /// The path of a deferred file as a library, whose kernels are deferred in turn. It finds what it calls in `host`,
  /// the library that has its trampolines; that is empty for the executable. `helpers` is the folder of warpgrind's
  /// files.
  std::string library(const std::string& host, const std::string& helpers);

 private:
  struct DeviceCode {
    std::string module_id, code;
  };

  std::string nvcc() const;
  void compile(const Words& options, const std::string& scratch) const;
  [[noreturn]] void fail(const std::string& output) const;
  DeviceCode device_code(const std::string& kind, const Words& options) const;
  DeviceCode intermediate_code() const;
  bool passes_ptxas(const std::string& ptx) const;

  Recipe recipe_;
  std::string key_;
  FileCache cache_;
};

/// `ptx` with the private names of unit `from` made those of unit `to`, as a compile without -rdc spells them.
std::string with_module_id(std::string ptx, const std::string& from, const std::string& to);

}  // namespace wg::builds
