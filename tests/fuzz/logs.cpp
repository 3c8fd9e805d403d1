// Explains any bytes as a log. Beyond not crashing, the answer must be safe to print and must agree with itself.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "builds/explain/explain.h"

namespace {

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "explain's answer is wrong: %s\n", what);
  std::abort();
}

bool steers_terminal(char c) { return (c >= 0 && c < ' ' && c != '\n' && c != '\t') || c == '\x7f'; }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace wg::builds;
  const Explanation explanation = explain({reinterpret_cast<const char*>(data), size});
  require(explanation.causes.empty() != explanation.why_none.empty(), "it needs a cause, or a reason for none");
  for (const Cause& cause : explanation.causes) {
    require(!cause.id.empty() && !cause.fix.empty(), "a cause has no id or no fix");
    require(cause.line == 0 || !cause.file.empty(), "a line has no file");
    for (const Evidence& line : cause.evidence) {
      require(line.number >= 1 && line.number <= size, "its evidence is not in the log");
    }
  }
  require(std::ranges::none_of(render_text(explanation), steers_terminal), "its text has a control character");
  require(render_json(explanation).ends_with("}\n"), "its JSON is cut off");
  return 0;
}
