// What `warpgrind doctor` learns of the machine, and the problems that it finds there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "builds/compat/compat.h"
#include "builds/machine/resources.h"
#include "builds/machine/words.h"

namespace wg::builds {

struct InstalledToolkit {
  std::string nvcc;  // as it was found
  std::string home;  // above the real nvcc's bin folder
  Words found_by;    // "CUDA_HOME", "PATH" and the like
  Version version;   // none if it does not run
  std::string failure;
};

/// More about the toolkit that a build would use.
struct ToolkitDetails {
  Words include_folders;
  Version headers, ptxas;
  std::string header_path, ptxas_path;
  int newest_gcc = 0, newest_clang = 0;  // 0: not known
  std::vector<int> architectures;        // empty if nvcc is too old to list them

  bool has_header(const std::string& name) const;
};

struct InstalledCompiler {
  std::string command, chosen_by;
  HostCompiler family = HostCompiler::kGcc;
  Version version;  // none if it does not compile C++
  std::string failure;
  bool can_use_cxx11_abi = true;
};

struct InstalledTorch {
  std::string version;
  Version cuda;  // none for a CPU or ROCm build
  bool cxx11_abi = false;
  Words architectures;  // "sm_90", "compute_90"
  Words other_abi_extensions;
};

struct InstalledPython {
  std::string executable, version, include_folder, site_packages;
  bool has_headers = false, has_setuptools = false, has_ninja = false;
  std::optional<InstalledTorch> torch;
  std::string torch_failure;  // the output of an import that failed
};

struct Gpu {
  std::string name;
  int capability = 0;
  uint64_t memory = 0;
};

struct InstalledDriver {
  std::string module_version, library_version, library;
  Version cuda;         // the newest that the library supports
  int init_status = 0;  // of cuInit; -1 if the library hung or crashed
  int cards_on_bus = 0;
  std::vector<Gpu> gpus;
};

struct Disk {
  std::string role, path;
  uint64_t free = 0;
  bool writable = false, in_memory = false;
};

struct SystemLimits {
  Memory memory;
  int cores = 0;
  std::vector<Disk> disks;
  bool gvisor = false;
  std::string ptrace_refusal;  // why a process may not be traced; empty if it may
  uint64_t address_space = 0;  // 0: unlimited
};

struct ArchRequest {
  std::string asked_by, text;
  std::vector<Arch> machine_code, ptx;
  Words unreadable;
  bool native = false, all = false;
};

struct Survey {
  std::vector<InstalledToolkit> toolkits;  // the one that a build would use is first
  ToolkitDetails details;
  std::vector<InstalledCompiler> compilers;  // the one that nvcc would use is first
  std::optional<InstalledPython> python;
  InstalledDriver driver;
  SystemLimits system;
  std::vector<ArchRequest> requests;

  /// Null if no nvcc runs.
  const InstalledToolkit* toolkit() const {
    return !toolkits.empty() && toolkits[0].version ? toolkits.data() : nullptr;
  }
  /// Null unless it imports and is built for CUDA.
  const InstalledTorch* cuda_torch() const {
    return python && python->torch && python->torch->cuda ? &*python->torch : nullptr;
  }
};

struct Problem {
  enum class Severity : uint8_t { kError, kWarning, kNote };

  Severity severity = Severity::kError;
  std::string id;  // the same as explain's, where it has one for the failure that would follow
  std::string summary;
  std::string fix;  // one step a line; a line that starts with "$ " is a command
};

constexpr std::string_view name_of(Problem::Severity severity) {
  if (severity == Problem::Severity::kError) return "error";
  return severity == Problem::Severity::kWarning ? "warning" : "note";
}

struct TrialCompile {
  std::string command;  // empty if there was nothing to try
  bool passed = false;
  double seconds = 0;
};

}  // namespace wg::builds
