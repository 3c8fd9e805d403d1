// The command's part in making and running captures.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/run/settings.h"
#include "report/finding.h"

namespace wg::cli {

/// Throws UsageError now if the capture could not be written later.
void check_capture_path(const RunSettings& settings);

/// Gives a draft its resolved stacks and its sources, and moves it to `path`. Throws InputError.
void complete_capture(const std::string& draft, const std::string& path,
                      const std::function<void(report::Stack&)>& resolve);

/// Removes what a process that died while it was writing the capture has left.
void remove_capture_draft(const std::string& path, int pid);

/// For a command that is a capture: reads it through, and fills in what the settings take from it. Throws UsageError
/// or InputError.
void prepare_replay(RunSettings& settings);

}  // namespace wg::cli
