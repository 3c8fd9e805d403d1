#include "builds/provenance/commands.h"

#include "builds/machine/cache.h"
#include "builds/provenance/fingerprint.h"

namespace wg::builds {
namespace {

/// It has a line "ID COMMAND" for each. Its name carries its format's version.
constexpr std::string_view kCommandLog = "build-commands-1";

}  // namespace

std::string remember_command(const std::string& line) {
  std::string id = fingerprint({line});
  if (recall_command(id).empty()) add_cached_lines(kCommandLog, id + " " + line + "\n");
  return id;
}

std::string recall_command(const std::string& id) {
  for (const std::string& line : read_cached_lines(kCommandLog)) {
    if (line.starts_with(id + " ")) return line.substr(id.size() + 1);
  }
  return {};
}

}  // namespace wg::builds
