// Reads any text as warpgrind.toml, for a command that has an option of each kind.
#include <sys/mman.h>
#include <unistd.h>

#include "cli/run/settings_file.h"
#include "fuzz/target.h"
#include "support/file_descriptor.h"

void wg::fuzz::try_input(std::string_view input) {
  const FileDescriptor file(memfd_create("settings", MFD_CLOEXEC));
  require(write(file.get(), input.data(), input.size()) == std::ssize(input), "cannot keep the input");

  cli::CommandLine line("run", "", {});
  bool strict = false;
  std::string text;
  line.flag("--strict", "A flag", strict);
  for (const auto& [name, value] : {std::pair{"--seed", "N"},
                                    {"--check", "LIST"},
                                    {"--deep-checks", "yes|no"},
                                    {"--log-file", "FILE"},
                                    {"--suppressions", "FILE"},
                                    {"--kernel", "REGEX"}}) {
    line.text(name, value, "An option", text);
  }
  const auto known = line.shown_options();
  for (const auto& option : read_settings_file("/proc/self/fd/" + std::to_string(file.get()), line).options) {
    require(known.contains(option.name), "an unknown key is accepted");
    for (const std::string& value : option.values)
      require(value.find('\0') == std::string::npos, "a value cannot be an argument");
  }
}
