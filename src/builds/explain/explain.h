// Why a build, an import or a start-up failed, from its log alone.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace wg::builds {

/// One line of the log, without its decoration.
struct Evidence {
  uint64_t number = 0;  // counted from 1
  std::string text;     // valid UTF-8 with no control characters
};

struct Cause {
  std::string id;     // such as "unsupported-gpu-arch"; docs/reference/explain.md lists them
  std::string file;   // the project's source, as the log spells it; empty if the cause has no place there
  uint64_t line = 0;  // 0 if the log gives none
  std::string summary;
  std::vector<Evidence> evidence;
  std::string fix;  // one step a line; a line that starts with "$ " is a command
};

struct Explanation {
  std::vector<Cause> causes;  // the root cause first; "no-failure" and "error-not-in-log" stand alone
  std::string why_none;       // set when there is no cause: the log is empty, is not text, or fails in an unknown way
  std::vector<Evidence> unexplained;  // with no cause: the errors that no rule knows
};

/// Explains a log in any common encoding. Put the failed command on the first line if the output does not show it:
/// its flags and its source decide between some causes.
Explanation explain(std::string_view log);

/// The same for everything that can be read from `fd`, in bounded memory. Throws InputError if reading fails.
Explanation explain_stream(int fd);

/// One screen of text for people, ending in a newline.
std::string render_text(const Explanation& explanation, bool color = false);

/// {"format": 1, "causes": [{"id", "file", "line", "summary", "evidence", "fix"}]}, ending in a newline.
std::string render_json(const Explanation& explanation);

}  // namespace wg::builds
