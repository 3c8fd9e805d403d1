// What `explain` answers.
#pragma once

#include <cstdint>
#include <string>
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
  std::string fix;      // one step a line; a line that starts with "$ " is a command
  bool certain = true;  // false if other causes print the same, so that this one is shown with "possibly"
};

/// A line of a source file, as the log spells it. The file is empty if it is not known.
struct SourceLine {
  std::string file;
  uint64_t line = 0;

  bool operator==(const SourceLine&) const = default;
};

struct Explanation {
  std::vector<Cause> causes;  // the root cause first; "no-failure" and "error-not-in-log" stand alone
  std::string why_none;       // set when there is no cause: the log is empty, is not text, or fails in an unknown way
  std::vector<Evidence> unexplained;  // the errors that no rule knows, unless a cause is certain
  SourceLine arose_at;                // where the first of those arose
  SourceLine called_from;             // the project's last line on the way there, if that is in a library
};

}  // namespace wg::builds
