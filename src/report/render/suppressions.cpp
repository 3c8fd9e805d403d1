#include "report/render/suppressions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/function_name.h"
#include "support/printable.h"
#include "support/spelling.h"
#include "support/toml.h"

namespace wg::report {
namespace {

using Entry = Suppressions::Entry;

constexpr int kSuppressionsFormat = 1;
/// Each dot of a key nests a table, and toml++ walks them recursively.
constexpr int kMostDotsInALine = 1000;

struct PatternKey {
  std::string_view name;
  std::string Entry::* member;
};

constexpr std::array<PatternKey, 6> kPatternKeys{{{"kind", &Entry::kind},
                                                  {"kernel", &Entry::kernel},
                                                  {"message", &Entry::message},
                                                  {"file", &Entry::file},
                                                  {"function", &Entry::function},
                                                  {"code", &Entry::code}}};

/// `*` stands for any run of characters, and is the only special one: names and code are full of brackets.
bool matches(std::string_view pattern, std::string_view text) {
  if (pattern.empty()) return true;
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, star))) return false;
  text.remove_prefix(star);
  for (pattern.remove_prefix(star + 1); (star = pattern.find('*')) != std::string_view::npos;
       pattern.remove_prefix(star + 1)) {
    const size_t found = text.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
  }
  return text.ends_with(pattern);
}

bool matches_function(const std::string& pattern, const std::string& function) {
  return matches(pattern, function) || matches(pattern, bare_function_name(function));
}

bool matches_frame(const Entry& entry, const Frame& frame, Sources& sources) {
  if (!matches(entry.file, frame.file) && !matches("*/" + entry.file, frame.file)) return false;
  if (!matches_function(entry.function, frame.function) || (entry.line != 0 && entry.line != frame.line)) return false;
  if (entry.code.empty()) return true;
  const std::string* line = sources.line(frame.file, frame.line);
  return line != nullptr && matches(entry.code, printable(code_of(*line)));
}

bool covers(const Entry& entry, const Finding& finding, Sources& sources) {
  if (!matches(entry.kind, name_of(finding.kind)) || !matches_function(entry.kernel, finding.kernel) ||
      !matches(entry.message, finding.message)) {
    return false;
  }
  if (entry.file.empty() && entry.function.empty() && entry.code.empty()) return true;
  return std::ranges::any_of(finding.sites, [&](const Site& site) {
    return std::ranges::any_of(site.stack, [&](const Frame& frame) { return matches_frame(entry, frame, sources); });
  });
}

class Parser {
 public:
  explicit Parser(const std::string& name) : name_(name) {}

  std::vector<Entry> parse(std::string_view text) const {
    check_dots(text);
    toml::table file;
    try {
      file = toml::parse(text);
    } catch (const toml::parse_error& error) {
      if (code_of(text).starts_with('<')) fail(1, "this is XML; write a warpgrind file with --gen-suppressions");
      fail(error.source().begin.line, error.description());
    }
    if (file.empty()) return {};
    if (!file.contains("format")) fail(1, fmt::format("the file must start with `format = {}`", kSuppressionsFormat));
    if (file["format"].value<int>() != kSuppressionsFormat)
      fail(*file.get("format"), fmt::format("this release reads only `format = {}`", kSuppressionsFormat));
    std::vector<Entry> entries;
    for (const auto& [key, node] : file) {
      if (key == "format") continue;
      if (key != "suppress" || !node.is_array_of_tables())
        fail(node, fmt::format("unexpected `{}`; each entry starts with [[suppress]]", key.str()));
      for (const toml::node& table : *node.as_array()) entries.push_back(parse_entry(*table.as_table()));
    }
    return entries;
  }

 private:
  [[noreturn]] void fail(uint32_t line, std::string_view what) const {
    throw InputError(printable(fmt::format("{}:{}: {}", name_, line, what)));
  }
  [[noreturn]] void fail(const toml::node& node, std::string_view what) const { fail(node.source().begin.line, what); }

  [[noreturn]] void fail_unknown(const toml::node& node, std::string_view what, std::string_view word,
                                 const std::vector<std::string>& known) const {
    const std::string near = nearest_spelling(word, known);
    fail(node, fmt::format("unknown {} `{}`; {}", what, word,
                           near.empty() ? fmt::format("use one of {}", fmt::join(known, ", "))
                                        : "did you mean `" + near + "`?"));
  }

  void check_dots(std::string_view text) const {
    uint32_t line = 1;
    int dots = 0;
    for (const char letter : text) {
      if (letter == '\n') ++line, dots = 0;
      if (letter == '.' && ++dots > kMostDotsInALine) fail(line, "the line has more than 1,000 dots");
    }
  }

  Entry parse_entry(const toml::table& table) const {
    Entry entry{.origin = fmt::format("{}:{}", name_, table.source().begin.line)};
    for (const auto& [key, node] : table) {
      const auto* pattern = std::ranges::find(kPatternKeys, key.str(), &PatternKey::name);
      if (key == "line") {
        entry.line = node.value_or(0);
        if (entry.line < 1) fail(node, "`line` must be a number from 1 up");
      } else if (pattern != kPatternKeys.end()) {
        entry.*pattern->member = node.value_or("");
        if ((entry.*pattern->member).empty()) fail(node, fmt::format("`{}` must be text in quotes", key.str()));
      } else if (key != "reason") {
        std::vector<std::string> known{"line", "reason"};
        for (const PatternKey& other : kPatternKeys) known.emplace_back(other.name);
        fail_unknown(node, "key", key.str(), known);
      }
    }
    if (entry.kind.empty()) fail(table, "the entry needs a `kind`; \"*\" stands for all");
    if (std::ranges::none_of(kKindNames, [&](std::string_view kind) { return matches(entry.kind, kind); })) {
      fail_unknown(*table.get("kind"), "kind", entry.kind, {kKindNames.begin(), kKindNames.end()});
    }
    if (entry.line != 0 && entry.file.empty()) fail(table, "`line` needs a `file`");
    return entry;
  }

  const std::string& name_;
};

/// A line of the file. What cannot stand in it as it is becomes a wildcard.
std::string setting(std::string_view key, const std::string& value) {
  if (value.empty()) return "";
  const bool exact = printable(value) == value;
  std::string quoted;
  for (const char letter : value) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += exact || (letter >= ' ' && letter <= '~') ? letter : '*';
  }
  return fmt::format("{} = \"{}\"\n", key, quoted);
}

/// Names the line by its code and not its number, so that the entry outlives edits elsewhere in the file.
std::string entry_for(const Finding& finding, Sources& sources) {
  std::string text = fmt::format("\n# {}\n[[suppress]]\nreason = \"\"\n", printable(finding.message));
  text += setting("kind", std::string(name_of(finding.kind))) + setting("kernel", bare_function_name(finding.kernel));
  const Frame* frame = finding.sites.empty() ? nullptr : sources.lead(finding.sites[0].stack);
  if (frame == nullptr || (frame->line == 0 && frame->function.empty()))
    return text + setting("message", finding.message);
  const std::string shown = sources.shown_path(frame->file);
  const std::string file = shown.starts_with('/') ? shown.substr(shown.rfind('/') + 1) : shown;
  text += setting("file", file);
  text += setting("function", bare_function_name(frame->function));
  const std::string* line = sources.line(frame->file, frame->line);
  if (line != nullptr && !code_of(*line).empty()) return text + setting("code", printable(code_of(*line)));
  return frame->line != 0 && !file.empty() ? text + fmt::format("line = {}\n", frame->line) : text;
}

}  // namespace

void Suppressions::read(std::string_view text, const std::string& name) {
  std::ranges::move(Parser(name).parse(text), std::back_inserter(entries_));
}

bool Suppressions::cover(const Finding& finding, Sources& sources) {
  bool covered = false;
  for (Entry& entry : entries_) {
    if (covers(entry, finding, sources)) covered = entry.used = true;
  }
  return covered;
}

std::vector<std::string> Suppressions::unused() const {
  std::vector<std::string> origins;
  for (const Entry& entry : entries_) {
    if (!entry.used) origins.push_back(entry.origin);
  }
  return origins;
}

std::string generate_suppressions(const RunReport& report, Sources& sources, std::string_view earlier) {
  const std::string header = fmt::format("format = {}\n", kSuppressionsFormat);
  Suppressions known;
  known.read(earlier, "line");
  std::string text(earlier);
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  if (toml::parse(earlier).empty())
    text += "# Findings that `warpgrind --suppressions FILE` leaves out. * matches any text.\n" + header;
  for (const Reported& reported : report.findings) {
    if (known.cover(reported.finding, sources)) continue;
    const std::string entry = entry_for(reported.finding, sources);
    known.read(header + entry, "");
    text += entry;
  }
  return text;
}

}  // namespace wg::report
