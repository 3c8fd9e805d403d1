// What the subcommands that answer a question, and run no checks, have in common.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "builds/machine/files.h"
#include "cli/command.h"
#include "cli/own_process.h"
#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/printable.h"
#include "support/resource_limits.h"
#include "support/text_file.h"

namespace wg::cli {

inline bool wants_color(int fd) {
  return isatty(fd) == 1 && builds::variable("NO_COLOR").empty() && builds::variable("TERM") != "dumb";
}

/// `path` is the value of --json. Throws InputError.
inline void write_json(const std::string& path, std::string_view json) {
  if (path != "-") return write_text_file(path, json);
  if (!write_shared(STDOUT_FILENO, json)) throw InputError("cannot write to standard output: " + error_text(errno));
}

/// Writes the text to standard output, unless the JSON goes there.
inline void write_text(const std::string& json_path, std::string_view text) {
  if (json_path != "-") write_json("-", text);
}

/// Throws UsageError.
inline uint64_t parse_size_option(const std::string& value) {
  const uint64_t bytes = builds::parse_size(value).value_or(0);
  // "--memory 16" surely means gigabytes, and would otherwise make a build crawl.
  if (bytes < builds::kMiB) throw UsageError("`" + printable(value) + "` is not a size such as 512M or 24G");
  return bytes;
}

}  // namespace wg::cli
