// A kernel as the host sees it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/dim3.h"

namespace wg::engine {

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
  bool grid_counts_clusters = false;     // and not blocks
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

}  // namespace wg::engine
