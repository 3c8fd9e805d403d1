// Options that a project states once, in warpgrind.toml or under [tool.warpgrind] in pyproject.toml.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"

namespace wg::cli {

/// One key of the file, as uses of an option.
struct StatedOption {
  std::string name;                 // "--check"
  std::vector<std::string> values;  // one for each use; a flag that is on has one, which is empty
  std::string place;                // "FILE:LINE"
};

struct SettingsFile {
  std::string path;
  std::vector<StatedOption> options;
};

/// Reads the file at `path`, whose keys are the options that `line` shows in its help. Throws InputError.
SettingsFile read_settings_file(const std::string& path, const CommandLine& line);

/// The nearest file that has settings, from the current folder up to the top of its repository. `notes` gets a sentence
/// for each file that was passed over. Throws InputError.
std::optional<SettingsFile> find_settings_file(const CommandLine& line, std::vector<std::string>& notes);

}  // namespace wg::cli
