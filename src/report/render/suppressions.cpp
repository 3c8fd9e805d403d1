#include "report/render/suppressions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/render/identity.h"
#include "support/error.h"
#include "support/function_name.h"
#include "support/printable.h"
#include "support/spelling.h"
#include "support/toml.h"

namespace wg::report {
namespace {

using Entry = Suppressions::Entry;
using Place = Suppressions::Place;

constexpr int kSuppressionsFormat = 1;
/// Each dot of a key nests a table, and toml++ walks them recursively.
constexpr int kMostDotsInALine = 1000;

constexpr size_t kMostCallersInEntry = 4;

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

/// Empty if the source is not here.
std::string code_at(const Frame& frame, Sources& sources) {
  const std::string* line = sources.line(frame.file, frame.line);
  return line != nullptr ? printable(code_of(*line)) : "";
}

std::string caller_text(const Frame& frame, Sources& sources) {
  const std::string code = code_at(frame, sources);
  return code.empty() ? printable(bare_function_name(frame.function)) : code;
}

bool matches_position(const Place& place, const Frame& frame) {
  return (matches(place.file, frame.file) || matches("*/" + place.file, frame.file)) &&
         matches_function(place.function, frame.function) && (place.line == 0 || place.line == frame.line);
}

bool matches_anywhere(const Place& place, const Finding& finding, Sources& sources) {
  if (place.file.empty() && place.function.empty() && place.code.empty()) return true;
  return std::ranges::any_of(finding.sites, [&](const Site& site) {
    return std::ranges::any_of(site.stack, [&](const Frame& frame) {
      return matches_position(place, frame) &&
             (place.code.empty() ||
              (sources.line(frame.file, frame.line) != nullptr && matches(place.code, code_at(frame, sources))));
    });
  });
}

/// The fault, and for a race its other side.
std::vector<const Site*> own_sites(const Finding& finding) {
  const size_t wanted = finding.kind == Kind::kDataRace || finding.kind == Kind::kStreamRace ? 2 : 1;
  std::vector<const Site*> sites;
  for (const Site& site : finding.sites) {
    const bool is_background = !sites.empty() && (site.role == "launch" || site.role == "allocation");
    if (sites.size() < wanted && !site.stack.empty() && !is_background) sites.push_back(&site);
  }
  return sites;
}

/// Here code is compared whole: in C++, a `*` that stood for any text would let `*p = 1;` cover `q[i].p = 1;`.
bool matches_site(const Place& place, const Finding& finding, const Site& site, Sources& sources) {
  const std::vector<const Frame*> frames = telling_frames(finding, site, sources);
  if (!matches_position(place, *frames[0]) || place.callers.size() >= frames.size()) return false;
  for (size_t index = 0; index < place.callers.size(); ++index) {
    if (place.callers[index] != caller_text(*frames[index + 1], sources)) return false;
  }
  return place.code.empty() || place.code == code_at(*frames[0], sources);
}

bool matches_sites(const std::vector<Place>& places, const Finding& finding, Sources& sources) {
  std::vector<const Site*> sites = own_sites(finding);
  if (places.size() > sites.size()) return false;
  const auto in_order = [&] {
    return std::equal(places.begin(), places.end(), sites.begin(), [&](const Place& place, const Site* site) {
      return matches_site(place, finding, *site, sources);
    });
  };
  if (in_order()) return true;
  std::ranges::reverse(sites);  // which side of a race came first is chance
  return in_order();
}

bool covers(const Entry& entry, const Finding& finding, Sources& sources) {
  return matches(entry.kind, name_of(finding.kind)) && matches_function(entry.kernel, finding.kernel) &&
         matches(entry.message, finding.message) && matches_anywhere(entry.anywhere, finding, sources) &&
         matches_sites(entry.sites, finding, sources);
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

  void check_keys(const toml::table& table, const std::vector<std::string>& known) const {
    for (const auto& [key, node] : table) {
      if (std::ranges::count(known, key.str()) == 0) fail_unknown(node, "key", key.str(), known);
    }
  }

  /// Empty for a key that is not there.
  std::string text_of(const toml::node* node, std::string_view key) const {
    if (node == nullptr) return "";
    std::string text = node->value_or("");
    if (text.empty()) fail(*node, fmt::format("`{}` must be text in quotes", key));
    return text;
  }

  Place parse_place(const toml::table& table) const {
    const auto text = [&](const char* key) { return text_of(table.get(key), key); };
    Place place{text("file"), text("function"), text("code"), table["line"].value_or(0)};
    if (table.contains("line") && place.line < 1) fail(*table.get("line"), "`line` must be a number from 1 up");
    if (place.line != 0 && place.file.empty()) fail(table, "`line` needs a `file`");
    if (const toml::node* callers = table.get("callers")) {
      if (!callers->is_array()) fail(*callers, "`callers` must be a list of texts");
      for (const toml::node& caller : *callers->as_array()) place.callers.push_back(text_of(&caller, "callers"));
    }
    return place;
  }

  std::vector<Place> parse_sites(const toml::node& node) const {
    if (!node.is_array_of_tables() || node.as_array()->size() > 2)
      fail(node, "an entry may have one or two sites, each of which starts with [[suppress.site]]");
    std::vector<Place> sites;
    for (const toml::node& site : *node.as_array()) {
      check_keys(*site.as_table(), {"file", "function", "code", "line", "callers"});
      sites.push_back(parse_place(*site.as_table()));
    }
    return sites;
  }

  Entry parse_entry(const toml::table& table) const {
    check_keys(table, {"line", "reason", "kind", "kernel", "message", "file", "function", "code", "site"});
    const auto text = [&](const char* key) { return text_of(table.get(key), key); };
    Entry entry{.kind = text("kind"),
                .kernel = text("kernel"),
                .message = text("message"),
                .anywhere = parse_place(table),
                .origin = fmt::format("{}:{}", name_, table.source().begin.line)};
    if (const toml::node* sites = table.get("site")) entry.sites = parse_sites(*sites);
    if (entry.kind.empty()) fail(table, "the entry needs a `kind`; \"*\" stands for all");
    if (std::ranges::none_of(kKindNames, [&](std::string_view kind) { return matches(entry.kind, kind); })) {
      fail_unknown(*table.get("kind"), "kind", entry.kind, {kKindNames.begin(), kKindNames.end()});
    }
    return entry;
  }

  const std::string& name_;
};

/// What cannot stand in the file as it is becomes a wildcard.
std::string toml_string(const std::string& value) {
  const bool exact = printable(value) == value;
  std::string text = "\"";
  for (const char letter : value) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += exact || (letter >= ' ' && letter <= '~') ? letter : '*';
  }
  return text + '"';
}

std::string setting(std::string_view key, const std::string& value) {
  return value.empty() ? "" : fmt::format("{} = {}\n", key, toml_string(value));
}

/// Names lines by their code and not their numbers, so that the entry outlives edits elsewhere in the file. Empty if
/// the site has neither a line nor a name.
std::string site_table(const std::vector<const Frame*>& frames, Sources& sources) {
  const Frame& frame = *frames[0];
  if (frame.line == 0 && frame.function.empty()) return "";
  const std::string shown = sources.shown_path(frame.file), code = code_at(frame, sources);
  const std::string file = shown.starts_with('/') ? shown.substr(shown.rfind('/') + 1) : shown;
  std::string text = "[[suppress.site]]\n" + setting("file", file) +
                     setting("function", bare_function_name(frame.function)) + setting("code", code);
  if (code.empty() && frame.line != 0 && !file.empty()) text += fmt::format("line = {}\n", frame.line);
  std::vector<std::string> callers;
  for (size_t index = 1; index < frames.size() && index <= kMostCallersInEntry; ++index) {
    const std::string caller = caller_text(*frames[index], sources);
    if (caller.empty()) break;
    callers.push_back(toml_string(caller));
  }
  return callers.empty() ? text : text + fmt::format("callers = [{}]\n", fmt::join(callers, ", "));
}

std::string entry_for(const Finding& finding, Sources& sources) {
  std::string text = fmt::format("\n# {}\n[[suppress]]\nreason = \"\"\n", printable(finding.message));
  text += setting("kind", std::string(name_of(finding.kind))) + setting("kernel", bare_function_name(finding.kernel));
  std::string sites;
  for (const Site* site : own_sites(finding)) sites += site_table(telling_frames(finding, *site, sources), sources);
  return text + (sites.empty() ? setting("message", finding.message) : sites);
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
  if (toml::parse(earlier).empty()) text += "# Findings that `warpgrind --suppressions FILE` leaves out.\n" + header;
  for (const Reported& reported : report.findings) {
    if (known.cover(reported.finding, sources)) continue;
    const std::string entry = entry_for(reported.finding, sources);
    known.read(header + entry, "");
    text += entry;
  }
  return text;
}

}  // namespace wg::report
