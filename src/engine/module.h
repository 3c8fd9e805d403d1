// Loaded PTX: the kernels and variables of one program or library, on one device.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/ir/kernel.h"
#include "memory/address_space.h"

namespace wg::ptx {
class Linker;
}

namespace wg::engine {

/// Thread-safe. It must outlive the launches of its kernels.
class Module {
 public:
  /// Links `units`, several for an -rdc program. Reads only the top level: bodies are parsed and variables allocated
  /// when first needed. Throws InputError for malformed PTX.
  Module(std::vector<std::string> units, memory::AddressSpace& memory, int device);
  /// Frees the variables.
  ~Module();

  /// Null if there is none. Throws InputError. An unsupported instruction fails only when a thread reaches it.
  const Kernel* kernel(std::string_view name);
  /// A __device__, __constant__ or __managed__ variable with its initial value, or null.
  memory::Allocation* variable(std::string_view name);
  /// Makes the variable live in `allocation`, which the caller owns: all devices share one __managed__ variable.
  /// Call it before anything uses the variable.
  void bind_variable(std::string_view name, memory::Allocation& allocation);
  /// Gives a variable its initial value again.
  void initialise_variable(std::string_view name);

  std::vector<std::string> kernel_names() const;
  /// The kernels whose address its code takes, by that address.
  const std::map<uint64_t, std::string>& named_kernels();
  const ptx::Linker& linker() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wg::engine
