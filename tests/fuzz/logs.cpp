// Explains any bytes as a log. Beyond not crashing, the answer must be safe to print and must agree with itself.
#include "builds/explain/explain.h"
#include "fuzz/target.h"

void wg::fuzz::try_input(std::string_view input) {
  using namespace wg::builds;
  const Explanation explanation = explain(input);
  require(explanation.causes.empty() != explanation.why_none.empty(), "it needs a cause, or a reason for none");
  for (const Cause& cause : explanation.causes) {
    require(!cause.id.empty() && !cause.fix.empty(), "a cause has no id or no fix");
    require(cause.line == 0 || !cause.file.empty(), "a line has no file");
    for (const Evidence& line : cause.evidence) {
      require(line.number >= 1 && line.number <= input.size(), "its evidence is not in the log");
    }
  }
  require(explanation.arose_at.file.empty() || !explanation.unexplained.empty(), "a place has no error");
  require(is_safe_to_print(render_text(explanation)), "its text has a control character");
  require(render_json(explanation).ends_with("}\n"), "its JSON is cut off");
}
