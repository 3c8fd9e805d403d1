#include <algorithm>

#include "builds/inspect/inspect.h"
#include "cli/answer.h"
#include "cli/command.h"

namespace wg::cli {

int inspect_command(CommandLine& line) {
  std::string json, binary;
  std::vector<std::string> sources;
  bool all = false;
  line.list("--source", "FILE", "Answer whether this file, as it is now, is in the binary; may be repeated", sources);
  line.flag("--all", "List every kernel and source in full", all);
  line.text("--json", "FILE", "Write the answer as JSON; - is standard output", json);
  line.operand("BINARY", "An executable, library, object, wheel, fatbin, cubin or PTX file", binary,
               CommandLine::kRequired);
  line.parse();
  const auto is_output = [&](const std::string& input) { return builds::full_path(input) == builds::full_path(json); };
  if (!json.empty() && (is_output(binary) || std::ranges::any_of(sources, is_output))) {
    throw UsageError("--json names a file that is being inspected, which would be lost");
  }

  const builds::Inspection inspection = builds::inspect(binary);
  std::vector<builds::SourceAnswer> answers;
  std::string text = sources.empty() ? builds::render_text(inspection, all) : "";
  for (const std::string& source : sources) {
    text += builds::render_text(inspection, answers.emplace_back(builds::check_source(inspection, source)));
  }
  write_text(json, text);
  if (!json.empty()) write_json(json, builds::render_json(inspection, answers));
  return std::ranges::any_of(answers, &builds::SourceAnswer::is_problem) ? 1 : 0;
}

}  // namespace wg::cli
