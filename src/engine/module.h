// Loaded PTX: the kernels and variables of one program or library, on one device.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memory/address_space.h"
#include "support/dim3.h"

namespace wg::ptx {
class Linker;
}

namespace wg::engine {

class Module;
struct Program;

struct Parameter {
  uint32_t offset = 0, size = 0;
};

/// What the host may know of a kernel.
struct KernelInfo {
  std::string name;        // as in the PTX
  std::string plain_name;  // demangled
  std::vector<Parameter> parameters;
  uint32_t parameter_bytes = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t local_bytes = 0;
  uint32_t constant_bytes = 0;
  int target = 0;                        // 90 for .target sm_90
  std::optional<Dim3> max_threads;       // .maxntid: only its volume binds
  std::optional<Dim3> required_threads;  // .reqntid
  std::optional<Dim3> required_cluster;  // .reqnctapercluster
  bool explicit_cluster = false;         // the launch must name a cluster shape
  uint32_t max_cluster_blocks = 0;       // .maxclusterrank; 0: no limit
  uint32_t max_registers = 0;            // .maxnreg; 0: no limit
  uint32_t min_blocks_per_sm = 0;        // .minnctapersm
};

/// A kernel and all that it can call, ready to run.
class Kernel {
 public:
  Kernel(KernelInfo info, std::unique_ptr<Program> program);
  ~Kernel();

  const KernelInfo& info() const { return info_; }
  const Program& program() const { return *program_; }
  /// Those that its line tables name.
  std::vector<std::string> source_files() const;

 private:
  KernelInfo info_;
  std::unique_ptr<Program> program_;
};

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
  const ptx::Linker& linker() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wg::engine
