// Generating the PTX of one kernel out of many. nvcc stops at the intermediate code for link-time optimisation, and
// NVIDIA's nvJitLink then drops all kernels but one before it optimises.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace wg::builds {

class KernelLinker {
 public:
  /// That of the toolkit of this nvcc, if it has one that is known to keep every variable.
  static std::optional<KernelLinker> of(const std::string& nvcc);

  /// The PTX of the kernels whose names contain `kernel`, from a fatbin of intermediate code. Empty if that fails.
  std::string ptx_of(std::string_view fatbin, const std::string& arch, const std::string& kernel) const;

 private:
  explicit KernelLinker(void* library) : library_(library) {}

  void* library_;
};

/// Whether the kernel is in `ptx`, and would do the same in a module of its own as among the other kernels of its file:
/// it uses no variable of the module, and no address of a function.
bool stands_alone(std::string_view ptx, const std::string& kernel);

}  // namespace wg::builds
