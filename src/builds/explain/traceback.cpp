#include "builds/explain/traceback.h"

#include <charconv>

#include "builds/explain/strings.h"

namespace wg::builds::logs {
namespace {

constexpr size_t kKeptTracebackBytes = 2048, kLongestTracebackLine = 1000;

// Python's `File "a.py", line 3, in f`, IPython's "File ~/a.py:3, in f" and pytest's "a.py:3: in f".
SourceLine place_of_frame(std::string_view frame) {
  if (frame.starts_with("File ")) frame.remove_prefix(5);
  const bool quoted = frame.starts_with('"');
  const std::string_view separator = quoted ? "\", line " : ".py:";
  const size_t end = frame.find(separator);
  if (end == kNowhere || (!quoted && contains(frame.substr(0, end), " "))) return {};
  SourceLine place{std::string(quoted ? frame.substr(1, end - 1) : frame.substr(0, end + 3))};
  std::from_chars(frame.data() + end + separator.size(), frame.data() + frame.size(), place.line);
  return place.line == 0 || place.file.starts_with('<') ? SourceLine{} : place;
}

bool is_installed(std::string_view file) {
  return contains_any(file, {"site-packages", "dist-packages", "/lib/python", "/lib64/python", "\\lib\\", "\\Lib\\"});
}

}  // namespace

void Traceback::add(std::string_view line, bool is_frame) {
  line = line.substr(0, kLongestTracebackLine);
  if (is_frame && line.starts_with("Traceback")) *this = {};
  if (text.size() > 2 * kKeptTracebackBytes) text.erase(0, text.size() - kKeptTracebackBytes);
  text.append(line) += '\n';
  if (is_frame) {
    statement.clear();
  } else if (line.find_first_not_of("^~ ") != kNowhere && statement.size() < kLongestTracebackLine) {
    statement.append(line) += ' ';
  }
  const SourceLine place = is_frame ? place_of_frame(line) : SourceLine{};
  if (place.file.empty()) return;
  if (!is_installed(place.file)) {
    if (innermost.file.empty() && contains(line, "<module>")) script = place.file;
    innermost_own = place;
  }
  innermost = place;
}

}  // namespace wg::builds::logs
