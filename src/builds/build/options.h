#pragma once

#include <cstdint>
#include <string>

#include "builds/machine/words.h"
#include "builds/provenance/default_gpu.h"
#include "builds/provenance/record.h"

namespace wg::builds {

struct BuildOptions {
  Words command;
  Flavor flavor = Flavor::kPlain;
  int gpu = default_gpu();   // the capability that the result must run on
  bool eager = false;        // --ptx-only puts nothing off
  std::string command_line;  // of warpgrind itself, as a shell would take it from any folder
  Words only;                // patterns for the sources that get `flavor`; none: all
  uint64_t memory = 0;       // for all compiles together; 0: what is available
  int jobs = 0;              // 0: one for each core
  int stall_seconds = 30;
  bool record = true;
  bool keep_stdout_clear = false;  // the command's standard output goes to standard error

  /// The flavor of an nvcc compile of `source`. A pattern may match any tail of the path that starts at a name. For a
  /// bare name, whose folder is not known, only a pattern's last part counts.
  Flavor flavor_for(const std::string& source) const;
  /// For CompileRecord::variant.
  std::string variant() const;
};

}  // namespace wg::builds
