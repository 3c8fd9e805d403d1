#include "device/code/embedded_sources.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "support/c_escapes.h"
#include "support/error.h"
#include "support/stable_hash.h"
#include "support/text_file.h"
#include "support/trimmed.h"
#include "support/user_folders.h"

namespace wg::device {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::string_view kHeading = "\n// warpgrind source of ", kMargin = "\n//|";
constexpr size_t kNowhere = std::string_view::npos;

Lines lines_of(std::string_view text) {
  Lines lines;
  for (size_t start = 0; start < text.size(); start += lines.back().size() + 1)
    lines.push_back(text.substr(start, text.find('\n', start) - start));
  return lines;
}

/// Takes blanks and a number from the front of `text`.
std::optional<int> take_number(std::string_view& text) {
  text = trimmed(text);
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc() ? std::optional(number) : std::nullopt;
}

struct FileDirective {
  int number;
  std::string_view name;  // with its quotes
};

std::optional<FileDirective> file_directive(std::string_view line) {
  constexpr std::string_view kFile = ".file";
  line = trimmed(line);
  if (!line.starts_with(kFile)) return std::nullopt;
  line.remove_prefix(kFile.size());
  const std::optional<int> number = take_number(line);
  const size_t open = line.find('"'), close = line.rfind('"');
  if (!number || open == close) return std::nullopt;
  return FileDirective{*number, line.substr(open, close + 1 - open)};
}

std::string_view unquoted(std::string_view name) { return name.substr(1, name.size() - 2); }

std::string as_comments(std::string_view text) {
  std::string comments;
  for (const std::string_view line : lines_of(text)) {
    comments += kMargin;
    for (const char byte : line) {
      const bool plain = byte >= ' ' && byte <= '~' && byte != '%' && byte != '\\';
      comments += plain ? std::string(1, byte) : fmt::format("%{:02X}", static_cast<uint8_t>(byte));
    }
  }
  return comments;
}

/// Takes the comments from the front of `rest`.
std::string from_comments(std::string_view& rest) {
  std::string text;
  while (rest.starts_with(kMargin)) {
    rest.remove_prefix(kMargin.size());
    while (!rest.empty() && rest.front() != '\n') {
      uint8_t byte = rest.front();
      const size_t length = byte == '%' && rest.size() >= 3 ? 3 : 1;
      std::from_chars(rest.data() + 1, rest.data() + length, byte, 16);
      text += static_cast<char>(byte);
      rest.remove_prefix(length);
    }
    text += '\n';
  }
  return text;
}

/// Empty if it is no regular file.
std::string text_in(const std::string& path) {
  struct stat status{};
  try {
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? read_text_file(path) : "";
  } catch (const InputError&) {
    return {};
  }
}

/// Where a source's text is.
struct SourcePlace {
  std::string path;
  int line_shift = 0;
  std::vector<int> column_shifts;  // by the source's line, from 0
};

/// Whether the source's lines [first, last] are the file's from `at` on. Indentation may differ, and the outer two
/// lines may share theirs with quotes and code.
std::optional<SourcePlace> match(const Lines& source, size_t first, size_t last, const Lines& file, size_t at) {
  std::vector<int> shifts;
  for (size_t index = first; index <= last; ++index) {
    const std::string_view wanted = trimmed(source[index]), line = file[at + index - first];
    const size_t column = line.find(wanted);
    if (column == kNowhere) return std::nullopt;
    const std::string_view before = trimmed(line.substr(0, column)),
                           after = trimmed(line.substr(column + wanted.size()));
    const bool opens = index == first && before.find_first_of("\"'") != kNowhere;
    const bool closes =
        index == last && (after.starts_with('"') || after.starts_with('\'') || after.starts_with("\\n"));
    if (!(before.empty() || opens) || !(after.empty() || closes)) return std::nullopt;
    shifts.push_back(static_cast<int>(column) - static_cast<int>(wanted.data() - source[index].data()));
  }
  shifts.insert(shifts.begin(), first, 0);
  return SourcePlace{.line_shift = static_cast<int>(at) - static_cast<int>(first), .column_shifts = std::move(shifts)};
}

std::optional<SourcePlace> find_literal(std::string_view text, const std::vector<std::string>& paths) {
  const Lines source = lines_of(text);
  const auto has_code = [](std::string_view line) { return !trimmed(line).empty(); };
  const size_t first = std::ranges::find_if(source, has_code) - source.begin();
  if (first == source.size()) return std::nullopt;
  const size_t last = source.rend() - std::find_if(source.rbegin(), source.rend(), has_code) - 1;
  for (const std::string& path : paths) {
    const std::string contents = text_in(path);
    const Lines file = lines_of(contents);
    for (size_t at = 0; at + last - first < file.size(); ++at) {
      std::optional<SourcePlace> place = match(source, first, last, file, at);
      if (!place) continue;
      place->path = path;
      return place;
    }
  }
  return std::nullopt;
}

/// The source's own name if a person may have chosen it, and else that of the first kernel.
std::string name_for_copy(std::string_view path, std::string_view ptx) {
  constexpr size_t kLongest = 40;  // as long as a SHA-1
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '_' || byte == '-' || byte == '.';
  };
  const std::string_view own = path.substr(path.rfind('/') + 1);
  if (own.size() <= kLongest && own.find('.') != kNowhere && own.front() != '.' && std::ranges::all_of(own, is_plain))
    return std::string(own);
  constexpr std::string_view kEntry = ".entry ";
  const size_t entry = ptx.find(kEntry);
  const std::string_view rest = entry != kNowhere ? ptx.substr(entry + kEntry.size(), kLongest) : "source";
  return std::string(rest.begin(), std::ranges::find_if_not(rest, is_plain)) + ".cu";
}

std::optional<SourcePlace> save_copy(std::string_view text, const std::string& name) {
  const std::string folder = cache_path(fmt::format("sources/{:016x}", stable_hash(text)));
  if (folder.empty()) return std::nullopt;
  const std::string path = folder + "/" + name;
  if (text_in(path) == text) return SourcePlace{path};
  make_folders(folder);
  try {
    write_text_file(path, text);
  } catch (const InputError&) {
    return std::nullopt;  // the report then gives the line's number without its text
  }
  return SourcePlace{path};
}

/// Appends `rest`, which starts with a file, a line and a column, with that position moved if it is in file `number`.
void append_moved(std::string& out, std::string_view rest, int number, const SourcePlace& place) {
  std::string_view after = rest;
  const std::optional<int> file = take_number(after), line = take_number(after), column = take_number(after);
  if (file != number || !line || !column || *line <= 0 || std::cmp_greater(*line, place.column_shifts.size())) {
    out += rest;
    return;
  }
  out += fmt::format(" {} {} {}{}", number, *line + place.line_shift,
                     *column == 0 ? 0 : std::max(*column + place.column_shifts[*line - 1], 1), after);
}

std::string moved(std::string_view ptx, const FileDirective& file, const SourcePlace& place) {
  constexpr std::string_view kLoc = ".loc", kInlined = "inlined_at";
  std::string out;
  out.reserve(ptx.size() + place.path.size());
  for (const std::string_view line : lines_of(ptx)) {
    std::string_view code = trimmed(line);
    if (const std::optional<FileDirective> other = file_directive(line); other && other->number == file.number) {
      out += fmt::format(".file {} \"{}\"", file.number, with_c_escapes(place.path));
    } else if (code.starts_with(kLoc)) {
      code.remove_prefix(kLoc.size());
      const size_t caller = code.find(kInlined);
      append_moved(out += kLoc, code.substr(0, caller), file.number, place);
      if (caller != kNowhere)
        append_moved((out += ' ') += kInlined, code.substr(caller + kInlined.size()), file.number, place);
    } else {
      out += line;
    }
    out += '\n';
  }
  return out;
}

std::vector<FileDirective> file_directives(std::string_view ptx) {
  std::vector<FileDirective> files;
  for (const std::string_view line : lines_of(ptx)) {
    if (const std::optional<FileDirective> file = file_directive(line)) files.push_back(*file);
  }
  return files;
}

std::vector<std::string> files_of(const report::Stack& stack) {
  std::vector<std::string> paths;
  for (const report::Frame& frame : stack) {
    if (!frame.file.empty() && std::ranges::count(paths, frame.file) == 0) paths.push_back(frame.file);
  }
  return paths;
}

}  // namespace

void embed_sources(std::string& ptx, const std::vector<NamedSource>& sources) {
  std::string comments;
  for (const FileDirective& file : file_directives(ptx)) {
    const std::string_view path = unquoted(file.name);
    // The compiler puts a folder before a relative name. Of `a.h` and `b/a.h`, the longer is meant.
    size_t longest = 0;
    std::set<std::string_view> texts;
    for (const NamedSource& source : sources) {
      const std::string name = with_c_escapes(source.name.starts_with("./") ? source.name.substr(2) : source.name);
      if ((path != name && !path.ends_with('/' + name)) || name.size() < longest) continue;
      if (std::exchange(longest, name.size()) < name.size()) texts.clear();
      texts.insert(source.text);
    }
    if (texts.size() == 1) comments += fmt::format("{}{}{}\n", kHeading, file.name, as_comments(*texts.begin()));
  }
  ptx += comments;
}

void embed_temporary_sources(std::string& ptx) {
  std::error_code none;
  const std::string folder = std::filesystem::temp_directory_path(none) / "";
  if (none || ptx.find(kHeading) != kNowhere) return;
  std::vector<NamedSource> sources;
  for (const std::string_view line : lines_of(ptx)) {
    const std::optional<FileDirective> file = file_directive(line);
    if (!file) continue;
    const std::string name = without_c_escapes(unquoted(file->name));
    if (name.starts_with(folder)) sources.push_back({name, text_in(name)});
  }
  std::erase_if(sources, [](const NamedSource& source) { return source.text.empty(); });
  embed_sources(ptx, sources);
}

void place_sources(std::string& ptx, FunctionRef<report::Stack()> caller) {
  const size_t start = ptx.find(kHeading);
  if (start == kNowhere) return;
  const std::string original = ptx;
  const std::vector<FileDirective> files = file_directives(original);
  const std::vector<std::string> candidates = files_of(caller());
  std::string_view rest = original;
  for (size_t at = start; at != kNowhere; at = rest.find(kHeading)) {
    rest.remove_prefix(at + kHeading.size());
    const std::string_view name = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(name.size());
    const std::string text = from_comments(rest);
    const auto file = std::ranges::find(files, name, &FileDirective::name);
    if (file == files.end() || lines_of(text_in(std::string(unquoted(name)))) == lines_of(text)) continue;
    std::optional<SourcePlace> place = find_literal(text, candidates);
    if (!place) place = save_copy(text, name_for_copy(unquoted(name), original));
    if (place) ptx = moved(ptx, *file, *place);
  }
}

}  // namespace wg::device
