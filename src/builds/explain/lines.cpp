#include "builds/explain/lines.h"

#include <array>
#include <cstring>
#include <utility>

#include "builds/explain/strings.h"
#include "support/printable.h"

namespace wg::builds::logs {
namespace {

using Replacement = std::pair<std::string_view, std::string_view>;

// Longer than nearly every compile command. A longer line is passed on in pieces, which bounds memory.
constexpr size_t kLongestLine = size_t{32} << 10;
constexpr size_t kInspectedBytes = 4096;

// Typographic characters, by the ASCII that the rules expect. The last two are how PowerShell saves gcc's quotes.
constexpr std::array kPlainForms{
    Replacement{"\u2018", "'"}, Replacement{"\u2019", "'"}, Replacement{"\u201c", "\""}, Replacement{"\u201d", "\""},
    Replacement{"\u00a0", " "}, Replacement{"\u202f", " "}, Replacement{"\u3000", " "},  Replacement{"\u2010", "-"},
    Replacement{"\u2011", "-"}, Replacement{"\u2212", "-"}, Replacement{"\uff1a", ":"},  Replacement{"\u200b", ""},
    Replacement{"\u200e", ""},  Replacement{"\u200f", ""},  Replacement{"\ufeff", ""},   Replacement{"ΓÇÿ", "'"},
    Replacement{"ΓÇÖ", "'"},
};

// What JSON, Python's repr and HTML make of a log that they quote.
constexpr std::array kEscapes{
    Replacement{"\\n", "\n"},    Replacement{"\\r", ""},      Replacement{"\\t", " "},
    Replacement{"\\\"", "\""},   Replacement{"\\'", "'"},     Replacement{"\\\\", "\\"},
    Replacement{"\\u2018", "'"}, Replacement{"\\u2019", "'"}, Replacement{"\\xe2\\x80\\x98", "'"},
    Replacement{"&quot;", "\""}, Replacement{"&#39;", "'"},   Replacement{"\\xe2\\x80\\x99", "'"},
    Replacement{"&#x27;", "'"},  Replacement{"&lt;", "<"},    Replacement{"&gt;", ">"},
    Replacement{"&amp;", "&"},
};

// Skips what follows an escape character: a control sequence, an operating system command, or a short escape.
void skip_escape(std::string_view& text) {
  if (text.empty()) return;
  size_t length = text[0] == '(' ? 2 : 1;
  if (text[0] == '[') {
    while (length < text.size() && text[length] >= 0x20 && text[length] < 0x40) ++length;
    ++length;
  } else if (text[0] == ']') {
    length = text.find_first_of("\a\x1b");
  }
  text.remove_prefix(std::min(length, text.size()));
}

// The length of the start of `text` that is printable ASCII.
size_t printable_length(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  size_t at = 0;
  for (uint64_t word = 0; at + sizeof word <= text.size(); at += sizeof word) {
    std::memcpy(&word, text.data() + at, sizeof word);
    if ((((word - 0x20 * kOnes) | (word + kOnes) | word) & 0x80 * kOnes) != 0) break;
  }
  while (at < text.size() && static_cast<uint8_t>(text[at] - 0x20) < 0x5F) ++at;
  return at;
}

void clean(std::string_view text, std::string& out) {
  out.clear();
  while (true) {
    const size_t run = printable_length(text);
    out.append(text.substr(0, run));
    text.remove_prefix(run);
    if (text.empty()) return;
    if (const char control = text[0]; static_cast<uint8_t>(control) < 0x80) {
      text.remove_prefix(1);
      if (control == '\t') out += control;
      if (control == '\x1b') skip_escape(text);
      continue;
    }
    const auto* form = std::ranges::find_if(kPlainForms, [&](auto& f) { return text.starts_with(f.first); });
    if (form != kPlainForms.end()) {
      text.remove_prefix(form->first.size());
      out += form->second;
    } else if (starts_with_any(text, {"\u241b[", "\ufffd[", "\u2190["})) {
      // Browsers and editors show an escape character as one of these, and it is copied as shown.
      text.remove_prefix(text.find('['));
      skip_escape(text);
    } else {
      size_t length = 1;
      while (length < text.size() && is_utf8_tail(text[length])) ++length;
      out += printable(text.substr(0, length));
      text.remove_prefix(length);
    }
  }
}

// Windows paths are full of "\n", as in "bin\nvcc", but in a quoted string their backslashes are doubled.
bool is_quoted_output(std::string_view line) {
  if (contains(line, "&") && contains_any(line, {"&quot;", "&#39;", "&#x27;"})) return true;
  const size_t backslash = line.find('\\');
  if (backslash == kNowhere) return false;
  if (line.find("\\u2018", backslash) != kNowhere) return true;
  const size_t first = line.find("\\n", backslash);
  if (first == kNowhere || (contains(line, ":\\") && !contains_any(line, {":\\\\", ":\\n"}))) return false;
  const bool in_source_code = contains_any(line, {"printf", "<<"}) && !contains(line, "error: ");
  return !in_source_code && contains_any(line.substr(0, first), {"\"", "'"}) && !ends_with_any(line, {";", "{"});
}

}  // namespace

void LineSplitter::feed(std::string_view text) {
  if (line_end_ == 0) {
    line_end_ = !contains(text, "\n") && contains(text, "\r") ? '\r' : '\n';
    // A tenth of all random bytes are such. Zeros do not count: rotated and appended logs have runs of them.
    const std::string_view start = text.substr(0, kInspectedBytes);
    const auto odd = std::ranges::count_if(start, [](char c) { return (c > 0 && c < '\a') || (c > '\r' && c < 0x1A); });
    is_binary_ = static_cast<size_t>(odd) * 40 > start.size();
  }
  if (!is_binary_) split(text);
}

void LineSplitter::finish() {
  if (!partial_line_.empty()) emit(std::exchange(partial_line_, {}));
}

void LineSplitter::split(std::string_view text) {
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, kLongestLine - partial_line_.size());
    const size_t end = piece.find(line_end_);
    if (end == kNowhere) {
      partial_line_.append(piece);
      text.remove_prefix(piece.size());
      if (partial_line_.size() < kLongestLine) continue;
      // The next piece starts a little earlier, so that no message is cut in both.
      emit(partial_line_);
      partial_line_.erase(0, kLongestLine - 512);
      continue;
    }
    emit(partial_line_.empty() ? piece.substr(0, end) : partial_line_.append(piece.substr(0, end)));
    partial_line_.clear();
    text.remove_prefix(end + 1);
    ++number_;
  }
}

void LineSplitter::emit(std::string_view line) {
  while (line.ends_with('\r')) line.remove_suffix(1);
  if (printable_length(line) == line.size()) return emit_unescaped(line);
  for (size_t end = 0; end != kNowhere; line.remove_prefix(end + 1)) {
    end = line.find('\r');
    clean(line.substr(0, end), cleaned_);
    emit_unescaped(cleaned_);
  }
}

void LineSplitter::emit_unescaped(std::string_view line) {
  if (!is_quoted_output(line)) return sink_(number_, line);
  std::string part;
  while (!line.empty()) {
    const auto* escape = line[0] != '\\' && line[0] != '&'
                             ? kEscapes.end()
                             : std::ranges::find_if(kEscapes, [&](auto& e) { return line.starts_with(e.first); });
    if (escape == kEscapes.end()) {
      part += line[0];
      line.remove_prefix(1);
      continue;
    }
    line.remove_prefix(escape->first.size());
    if (escape->second == "\n") {
      sink_(number_, std::exchange(part, {}));
    } else {
      part += escape->second;
    }
  }
  sink_(number_, part);
}

}  // namespace wg::builds::logs
