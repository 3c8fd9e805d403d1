// Reads the options of `warpgrind run` and `warpgrind env`.
#pragma once

#include "cli/run/settings.h"

namespace wg::cli {

/// Declares the options on `line`, parses it, and checks that they make sense together. A subcommand declares its own
/// options first. Throws UsageError, or Unsupported for an option that this version lacks.
RunSettings parse_run_settings(CommandLine& line, bool takes_program);

}  // namespace wg::cli
