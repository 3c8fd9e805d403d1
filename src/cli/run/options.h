// Reads the options of `warpgrind run` and `warpgrind env`.
#pragma once

#include "cli/run/settings.h"

namespace wg::cli {

enum class Starter : uint8_t {
  kRun,       // the command line ends in the program
  kDebugger,  // likewise
  kUser,      // `env`
  kProgram,   // `collect`, which is given the project's settings as options, and so looks for no file
};

/// Declares the options on `line`, parses it, adds the project's settings, and checks that they make sense together. A
/// subcommand declares its own options first. Throws UsageError, or Unsupported for an option that this version lacks.
RunSettings parse_run_settings(CommandLine& line, Starter starter);

}  // namespace wg::cli
