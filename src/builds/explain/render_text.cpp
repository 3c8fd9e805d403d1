#include <fmt/format.h>

#include "builds/explain/explain.h"
#include "builds/explain/strings.h"

namespace wg::builds {
namespace {

using logs::kNowhere;

constexpr size_t kWidth = 110, kLongestQuote = 210;

std::string paint(std::string_view text, std::string_view style, bool color) {
  return color ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

// Breaks `text` between words. Its first line starts at column `used`.
std::string wrap(std::string_view text, size_t used, size_t indent) {
  std::string out;
  while (used + text.size() > kWidth) {
    size_t space = text.rfind(' ', kWidth - std::min(used, kWidth));
    if (space == kNowhere) space = text.find(' ');
    if (space == kNowhere) break;
    out += fmt::format("{}\n{:{}}", text.substr(0, space), "", indent);
    text.remove_prefix(space + 1);
    used = indent;
  }
  return out.append(text);
}

// Shortens the deep paths of a long line, and then its middle.
std::string shorten(std::string text) {
  constexpr size_t kLongPath = 50;
  for (size_t start = 0; start < text.size() && text.size() > kLongestQuote;) {
    const std::string_view word = std::string_view(text).substr(start, text.find(' ', start) - start);
    const size_t folders = word.size() - logs::base_name(word).size();
    if (folders > kLongPath) text.replace(start, folders - 1, "...");
    start = std::min(text.find(' ', start), text.size()) + 1;
  }
  if (text.size() <= kLongestQuote) return text;
  size_t head = kLongestQuote * 2 / 3, tail = text.size() - kLongestQuote / 3;
  while (head > 0 && logs::is_utf8_tail(text[head])) --head;
  while (tail < text.size() && logs::is_utf8_tail(text[tail])) ++tail;
  return text.replace(head, tail - head, " ... ");
}

std::string quote(const std::vector<Evidence>& lines, bool color) {
  std::string out;
  for (const Evidence& line : lines) {
    const std::string gutter =
        fmt::format("  log line {:>{}} |", line.number, fmt::to_string(lines.back().number).size());
    out += fmt::format("{} {}\n", paint(gutter, "34", color), shorten(line.text));
  }
  return out;
}

std::string arrow(const SourceLine& place, std::string_view note = "") {
  if (place.file.empty()) return "";
  return fmt::format(" --> {}{}{}\n", place.file, place.line != 0 ? fmt::format(":{}", place.line) : "", note);
}

std::string heading(std::string_view word, const Cause& cause, bool color) {
  const std::string label = fmt::format("{}[{}]", word, cause.id);
  const std::string summary = (cause.certain ? "" : "possibly ") + cause.summary;
  const std::string_view style = cause.certain ? "1;31" : "1;33";
  return fmt::format("{}: {}\n{}", paint(label, cause.id == "no-failure" ? "1;32" : style, color),
                     paint(wrap(summary, label.size() + 2, 2), "1", color), arrow({cause.file, cause.line}));
}

std::string unexplained(const Explanation& explanation, bool color) {
  return arrow(explanation.arose_at) + arrow(explanation.called_from, " (the project's last line before it)") +
         quote(explanation.unexplained, color);
}

// Commands stay on one line, to be copied.
std::string steps(std::string_view fix, bool color) {
  std::string out = paint("fix:", "1;36", color);
  for (size_t end = 0, indent = 1; end != kNowhere; fix.remove_prefix(end + 1), indent = 5) {
    end = fix.find('\n');
    const std::string_view step = fix.substr(0, end);
    out += fmt::format("{:{}}{}\n", "", indent,
                       step.starts_with("$ ") ? "  " + paint(step, "1", color) : wrap(step, 5, 5));
  }
  return out;
}

}  // namespace

std::string render_text(const Explanation& explanation, bool color) {
  if (explanation.causes.empty()) {
    return fmt::format("{}: {}\n{}", paint("no cause found", "1;33", color), explanation.why_none,
                       unexplained(explanation, color));
  }
  const Cause& root = explanation.causes.front();
  std::string out = heading(root.id == "no-failure" ? "result" : "cause", root, color);
  if (!root.evidence.empty()) out += '\n' + quote(root.evidence, color);
  out += '\n' + steps(root.fix, color);
  for (size_t i = 1; i < explanation.causes.size(); ++i) {
    const Cause& other = explanation.causes[i];
    out += '\n' + heading("also", other, color) + quote({other.evidence.front()}, color);
  }
  if (!explanation.unexplained.empty())
    out += "\nThe log also has an error that warpgrind has no rule for:\n" + unexplained(explanation, color);
  return out;
}

}  // namespace wg::builds
