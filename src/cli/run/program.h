// Finding and starting the user's program.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/run/preload.h"
#include "cli/run/settings.h"
#include "cli/run/signals.h"
#include "report/finding.h"

namespace wg::cli {

/// The file that a shell would run for `name`. Throws UsageError, with the likely slip.
std::string find_program(const std::string& name);

/// Why warpgrind's library cannot get into the program at `path`, if that can be seen beforehand.
std::optional<report::Gap> obstacle_in(const std::string& path);

struct ProgramStart {
  std::string path;
  std::vector<std::string> arguments;
  Variables variables;  // on top of this process's
  int input = -1;       // its standard input; negative: this process's
  bool silenced = false;
  bool deaf_to_interrupt = false;  // Ctrl-C is for the debugger
};

/// The path and arguments for the settings' command, which may be a capture. Throws as find_program does.
ProgramStart program_for(const RunSettings& settings);

/// Starts it as a child in this process group, so that the terminal treats it as usual. It is killed if this process
/// is. Throws std::system_error.
pid_t start_program(ProgramStart start, const HeldSignals& signals);

}  // namespace wg::cli
