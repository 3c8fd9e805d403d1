#include "builds/explain/layout.h"

#include <array>
#include <set>

#include "builds/explain/strings.h"
#include "builds/explain/syntax.h"

namespace wg::builds::logs {
namespace {

constexpr size_t kSampleBytes = size_t{256} << 10;
constexpr size_t kNarrowest = 60, kWidest = 260;
constexpr size_t kLongestJoin = size_t{32} << 10;

// In the notation of match_shape.
// clang-format off
constexpr auto kPrefixes = std::to_array<std::string_view>({
    "9-9-9T9:9:9* ", "9-9-9 9:9:9* ", "9:9:9 ", "9:9:9.9 ",         // CI systems and loggers
    "[9-9-9*] ", "[9:9:9*] ", "| [9-9-9*] ",
    "#9 9.9 ", "#9 ", "9.9 ", "=> => # ", "[pod/*] ",               // Docker and Kubernetes
    "[rank9]: ", "[rank9]:", "[default9]:", "[9,9]<std*>:", "9: ",  // torchrun, mpirun and srun
    "(*=9) ", "(*=9,*) ", "ERROR 9-9 9:9:9 [*] ",                   // Ray and vLLM
    "9>", "[build] ", "[cmake] ",                                   // Visual Studio and its Code
    "python : ", "pip : ", "cmake : ", "ninja : ",                  // PowerShell
    "│ ", "DEBUG ", "[stderr] ", "[stdout] ", "E  ",                // pip, uv and pytest
    "cargo:warning=", "warning: *@9.9.9: ",                         // Cargo's build scripts
    "##[error]", "stderr: ", "stdout: ",                            // GitHub Actions and installers
    "> ", ">", "npm ERR! ", "remote: ",
});
// clang-format on
constexpr auto kFirstsOfPrefixes = [] {
  std::array<char, kPrefixes.size()> firsts{};
  std::ranges::transform(kPrefixes, firsts.begin(), [](std::string_view shape) { return shape[0]; });
  return firsts;
}();

// "web-1   | " from docker compose, and "torch> " from Nix. A gutter of gcc has only digits before its bar.
size_t service_prefix(std::string_view line) {
  if (line.empty() || !is_letter(line[0])) return 0;
  size_t at = 0;
  while (at < line.size() && (is_word(line[at]) || line[at] == '-' || line[at] == '.')) ++at;
  if (match_shape(line.substr(at), "> ") != 0) return at + 1;
  const std::string_view rest = trim_left(line.substr(at));
  return match_shape(rest, "| ") == 0 ? 0 : line.size() - rest.size() + 1;
}

// The bar before a logger's level, or before an exception of a group. A row of a table ends in a bar as well.
size_t leading_bar(std::string_view line) {
  return line.size() > 2 && line.starts_with("| ") && is_upper(line[2]) && line.back() != '|' ? 2 : 0;
}

// "job<TAB>step<TAB>", before the timestamp in the output of `gh run view --log`.
size_t job_columns(std::string_view line) {
  if (!contains(line.substr(0, 80), "\t")) return 0;
  const size_t length = match_shape(line, "*\t*\t");
  return length != 0 && match_shape(line.substr(length), "9-9-9T") != 0 ? length : 0;
}

// "Dec 07 15:40:35 ", and the "host make[812]: " that syslog and journalctl put after it.
size_t date_prefix(std::string_view line) {
  if (line.size() < 4 || !is_upper(line[0]) || line[3] != ' ') return 0;
  std::string_view rest = trim_left(line.substr(4));
  const size_t time = match_shape(rest, "9 9:9:9 ");
  if (time == 0) return 0;
  rest.remove_prefix(time);
  const size_t origin = match_shape(rest, "* *[9]: ");
  if (std::ranges::count(rest.substr(0, origin), ' ') <= 2) rest.remove_prefix(origin);
  return line.size() - rest.size();
}

size_t prefix_length(std::string_view line) {
  if (line.empty()) return 0;
  const char first = is_digit(line[0]) ? '9' : line[0];
  const std::string_view firsts(kFirstsOfPrefixes.data(), kFirstsOfPrefixes.size());
  for (size_t i = firsts.find(first); i != kNowhere; i = firsts.find(first, i + 1)) {
    if (const size_t length = match_shape(line, kPrefixes[i]); length != 0) return length;
  }
  return std::max({service_prefix(line), leading_bar(line), job_columns(line), date_prefix(line)});
}

size_t width_of(std::string_view line) { return line.size() - std::ranges::count_if(line, is_utf8_tail); }

// Tables and banners have lines of one width without being wrapped.
bool is_drawing(std::string_view line) {
  line = trim(line);
  return (starts_with_any(line, {"|", "+-", "│", "╭", "╰"}) && ends_with_any(line, {"|", "+", "│", "╮", "╯"})) ||
         ends_with_any(line, {"****", "====", "----", "____"});
}

}  // namespace

std::string_view strip_prefixes(std::string_view line) {
  while (true) {
    const std::string_view text = trim_left(line);
    const size_t length = prefix_length(text);
    // A report may set a whole line in Markdown's bold.
    if (length == 0 && text.size() > 4 && text.starts_with("**") && text.ends_with("**") && text[2] != '*')
      return text.substr(2, text.size() - 4);
    if (length == 0) return line;
    line = text.substr(length);
  }
}

void Unwrapper::add(uint64_t number, std::string_view text) {
  if (measured_) return join(number, text);
  sample_.emplace_back(number, text);
  sample_bytes_ += text.size() + 1;
  if (sample_bytes_ > kSampleBytes) measure();
}

void Unwrapper::finish() {
  if (!measured_) measure();
  flush();
}

// A log is wrapped at a width that many lines reach, each ending differently, and that next to none exceed.
void Unwrapper::measure() {
  measured_ = true;
  std::vector<std::set<std::string_view>> endings(kWidest + 2);
  std::vector<size_t> lines(kWidest + 2);
  for (const auto& [number, text] : sample_) {
    const size_t width = std::min(width_of(text), kWidest + 1);
    if (width < kNarrowest - 10 || is_drawing(text)) continue;
    ++lines[width];
    endings[width].insert(std::string_view(text).substr(text.size() - 2));
  }
  size_t longer = lines[kWidest + 1], best = 0;
  for (size_t width = kWidest; width >= kNarrowest; longer += lines[width--]) {
    const size_t kinds = endings[width].size();
    const bool usual = width % 10 == 0 || width == 72 || width == 79 || width == 119 || width == 132;
    if (kinds > best && longer * 3 <= kinds && kinds >= (usual ? 1 : 2)) {
      best = kinds;
      width_ = width;
    }
  }
  if (width_ != 0) {
    size_t nearly_full = 0;
    for (size_t width = width_ - 9; width < width_ - 1; ++width) nearly_full += endings[width].size();
    at_words_ = nearly_full > best;
    certain_ = best >= 4;
  }
  for (const auto& [number, text] : std::exchange(sample_, {})) join(number, text);
}

void Unwrapper::join(uint64_t number, std::string_view text) {
  if (width_ == 0) return sink_(number, strip_prefixes(text));
  const std::string_view rest = strip_prefixes(held_).size() == held_.size() ? text : strip_prefixes(text);
  const std::string_view first_word = rest.substr(0, rest.find(' '));
  const bool full = last_width_ == width_;
  // A full line that had a space in its last column may have lost it since.
  const bool goes_on = full || last_width_ + 1 == width_ || (at_words_ && last_width_ + 1 + first_word.size() > width_);
  const bool own_prefix = !full && rest.size() != text.size();
  if (!held_.empty() && goes_on && !own_prefix && !trim(rest).empty() && held_.size() < kLongestJoin &&
      !starts_a_record(trim(rest), full && certain_ && !at_words_)) {
    const size_t last_word = held_.size() - (held_.rfind(' ') + 1);
    const bool after_hyphen = held_.back() == '-' && last_word > 2;
    const bool word_was_cut = at_words_ ? after_hyphen || (full && last_word + first_word.size() > width_) : full;
    if (!word_was_cut) held_ += ' ';
    held_ += rest;
  } else {
    flush();
    held_ = text;
    held_number_ = number;
  }
  last_width_ = is_drawing(text) ? 0 : width_of(text);
}

void Unwrapper::flush() {
  if (held_number_ != 0) sink_(std::exchange(held_number_, 0), strip_prefixes(held_));
  held_.clear();
}

}  // namespace wg::builds::logs
