#include <algorithm>

#include "builds/inspect/inspect.h"
#include "builds/inspect/package.h"
#include "cli/answer.h"
#include "cli/command.h"

namespace wg::cli {

int inspect_command(CommandLine& line) {
  std::string json, binary, python = "python3";
  std::vector<std::string> sources;
  bool all = false;
  line.list("--source", "FILE", "Answer whether this file, as it is now, is in the binary; may be repeated", sources);
  line.flag("--all", "List every kernel and source in full", all);
  line.text("--python", "EXE", "The Python whose package BINARY names (default: python3 on PATH)", python);
  line.text("--json", "FILE", "Write the answer as JSON; - is standard output", json);
  line.operand("BINARY",
               "An executable, library, object, wheel, fatbin, cubin or PTX file, or an installed Python package",
               binary, CommandLine::kRequired);
  line.parse();
  const auto is_output = [&](const std::string& input) { return builds::full_path(input) == builds::full_path(json); };
  if (!json.empty() && (is_output(binary) || std::ranges::any_of(sources, is_output))) {
    throw UsageError("--json names a file that is being inspected, which would be lost");
  }

  // In a project's own tree, there is a folder with the package's name.
  const bool is_package = builds::is_package_name(binary) && (!builds::status_of(binary) || builds::is_folder(binary));
  const builds::Inspection inspection = is_package ? builds::inspect_package(binary, python) : builds::inspect(binary);
  std::vector<builds::SourceAnswer> answers;
  std::string text = sources.empty() ? builds::render_text(inspection, all) : "";
  for (const std::string& source : sources) {
    text += builds::render_text(inspection, answers.emplace_back(builds::check_source(inspection, source)));
  }
  write_text(json, text);
  if (!json.empty()) write_json(json, builds::render_json(inspection, answers));
  for (const std::string& damage : inspection.damaged) write_all(STDERR_FILENO, "warpgrind: skipped " + damage + "\n");
  if (!inspection.damaged.empty()) return kUsageStatus;
  return std::ranges::any_of(answers, &builds::SourceAnswer::is_problem) ? 1 : 0;
}

}  // namespace wg::cli
