#include "builds/explain/syntax.h"

#include <charconv>

#include "builds/explain/strings.h"

namespace wg::builds::logs {
namespace {

bool is_source(std::string_view path) { return ends_with_any(path, {".cu", ".cpp", ".cc", ".cxx", ".c"}); }
bool is_object(std::string_view path) { return ends_with_any(path, {".o", ".obj", ".ptx", ".cubin", ".fatbin"}); }

bool starts_with_word(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return text.starts_with(word) && (text.size() == word.size() || !is_word(text[word.size()]));
  });
}

// Takes a number, and the one of `openers` before it, off the end of `text`. 0 if there is none.
uint64_t take_last_number(std::string_view& text, std::string_view openers) {
  size_t start = text.size();
  while (start > 0 && is_digit(text[start - 1])) --start;
  uint64_t number = 0;
  if (start < 2 || openers.find(text[start - 1]) == kNowhere) return 0;
  std::from_chars(text.data() + start, text.data() + text.size(), number);
  if (number != 0) text = text.substr(0, start - 1);
  return number;
}

// Reads "a.cu:12:5", "a.cu:12", "a.cu(12)", "a.cu(12,5)", "a.cu(12) (col. 5)" or `"a.cu", line 12` at the end of
// `text`.
Place place_at_end(std::string_view text) {
  text = trim_right(text);
  if (const size_t end = text.starts_with('"') ? text.find("\", line ") : kNowhere; end != kNowhere) {
    const std::string_view file = text.substr(1, end - 1);
    return {file, take_last_number(text, " ")};
  }
  if (const size_t column = text.ends_with(')') ? text.rfind(" (col. ") : kNowhere; column != kNowhere) {
    text = text.substr(0, column);
  }
  const bool bracketed = text.ends_with(')');
  if (bracketed) text.remove_suffix(1);
  uint64_t line = take_last_number(text, bracketed ? "(," : ":");
  if (line == 0) return {};
  if (const uint64_t before_column = take_last_number(text, bracketed ? "(" : ":")) line = before_column;

  // An unknown prefix may stand before the path, and only an absolute path is trusted to have spaces of its own.
  size_t start = text.rfind(' ') + 1;
  if (start != 0) {
    const size_t drive = std::min(text.rfind(":\\"), text.rfind(":/"));
    if (drive != kNowhere && drive > 0) {
      start = drive - 1;
    } else if (text[0] == '/' && !contains_any(text, {" /", ": "})) {
      start = 0;
    }
  }
  text.remove_prefix(start);
  if (text.ends_with(".py") || text.empty()) return {};
  return {text, line};
}

// gcc translates its severities.
LineKind severity_of(std::string_view words) {
  if (words.empty()) return LineKind::kPlain;
  switch (words[0]) {
    case 'w':
    case 'r':
    case 'n':
      if (starts_with_word(words, {"warning", "remark"})) return LineKind::kCompilerWarning;
      if (starts_with_word(words, {"note", "required", "recursively"})) return LineKind::kContext;
      return LineKind::kPlain;
    case 'e':
    case 'E':
    case 'f':
    case 'F':
    case 'c':
    case 'C':
    case 'i':
    case 'I':
    case 's':
    case '\xe8':
    case '\xe9':
    case '\xd0':
      return starts_with_word(
                 words, {"error", "Error", "fatal", "Fatal error", "catastrophic error", "Catastrophic error",
                         "internal compiler error", "internal error", "Internal Compiler Error", "sorry, unimplemented",
                         "Fehler", "schwerwiegender Fehler", "erreur", "错误", "致命错误", "ошибка"})
                 ? LineKind::kError
                 : LineKind::kPlain;
    default:
      return LineKind::kPlain;
  }
}

// "PLACE: SEVERITY: ..." or "TOOL: error: ...".
LineForm diagnostic_in(std::string_view line) {
  constexpr size_t kLongestPlace = 600;
  const std::string_view head = line.substr(0, kLongestPlace);
  for (size_t colon = head.find(':'); colon != kNowhere; colon = head.find(':', colon + 1)) {
    const std::string_view words = trim_left(line.substr(colon + 1));
    const LineKind kind = severity_of(words);
    if (kind == LineKind::kPlain) continue;
    const std::string_view before = trim_right(line.substr(0, colon));
    if (const Place place = place_at_end(before); place.line != 0) return {kind, place, words};
    if (kind == LineKind::kError && !contains(before, " ") && !is_upper(words[0])) return {kind, {}, words};
  }
  return {};
}

// "nvcc fatal   : ...", "ptxas a.ptx, line 9; error   : ..."
bool is_nvidia_tool_error(std::string_view line) {
  if (!starts_with_any(line, {"nvcc ", "ptxas ", "nvlink ", "fatbinary "})) return false;
  return contains_any(line.substr(0, line.find(" :") + 2), {" error ", " fatal "}) ||
         ends_with_any(line, {"; error", "; fatal"});
}

// "ImportError: ...", "torch.cuda.DeferredCudaCallError", "pkg_resources.DistributionNotFound: ..."
bool is_exception(std::string_view line) {
  size_t end = 0;
  while (end < line.size() && (is_word(line[end]) || line[end] == '.')) ++end;
  if (end < line.size() && line[end] != ':') return false;
  const std::string_view name = line.substr(0, end);
  return name != "Error" && ends_with_any(name, {"Error", "Exception", "NotFound", "Conflict", "Unavailable"});
}

bool is_compiler(std::string_view word) {
  word = base_name(word);
  while (word.ends_with('"')) word.remove_suffix(1);
  if (word.ends_with(".exe")) word.remove_suffix(4);
  while (!word.empty() && (is_digit(word.back()) || word.back() == '.' || word.back() == '-')) word.remove_suffix(1);
  word.remove_prefix(word.rfind('-') + 1);
  return std::ranges::count(
             Words{"nvcc", "g++", "gcc", "c++", "cc", "clang", "clang++", "cl", "nvc++", "mpicxx", "link"}, word) != 0;
}

// The compiler may follow a launcher or a `cd`, and its path may have spaces, but it comes before the first option.
bool is_command(std::string_view line) {
  if (line.starts_with(": && ")) line.remove_prefix(5);
  const std::string_view start = line.substr(0, 400);
  const size_t option =
      std::min(position_of(start, " -"),
               start.find(".exe") == kNowhere && !start.starts_with("cl ") ? kNowhere : start.find(" /"));
  std::string_view head = start.substr(0, option);
  // "nvcc a.cu" is a command, and "nvcc not found" is none.
  if (option == kNowhere && !(line.starts_with("nvcc ") && contains_any(line, {".cu", ".o", ".cpp"}))) return false;
  if (contains(head, ": ")) return false;
  for (size_t end = 0; end != kNowhere; head.remove_prefix(end + 1)) {
    end = head.find(' ');
    if (is_compiler(head.substr(0, end))) return !contains_any(line, {" --version", " -V"}) || contains(line, " -o");
  }
  return false;
}

// What was typed after "$ ", "(env) me@host:~/dir$ ", "[me@host dir]$ ", "PS C:\dir> ", "C:\dir>" or a trace's "+ ".
bool take_prompt(std::string_view& line) {
  std::string_view rest = line;
  rest.remove_prefix(match_shape(rest, "(*) "));
  size_t length = 0;
  if (starts_with_any(rest, {"$", "+"})) {
    length = std::max(match_shape(rest, "$ "), match_shape(rest, "+ "));
  } else if (rest.starts_with("PS ") ||
             (rest.size() > 3 && rest.substr(1, 2) == ":\\" && !contains(rest.substr(0, rest.find('>')), " "))) {
    length = rest.find('>') + 1;
  } else if (contains(rest.substr(0, std::min(rest.find(' '), size_t{40})), "@")) {
    length = std::max({match_shape(rest, "*$ "), match_shape(rest, "*# "), match_shape(rest, "*% ")});
  }
  if (length != 0) line = trim_left(rest.substr(length));
  return length != 0;
}

size_t step_number_length(std::string_view line) {
  if (line[0] != '[') return 0;
  return std::max({match_shape(line, "[9/9] "), match_shape(line, "[9%] "), match_shape(line, "[ *%] "),
                   match_shape(line, "[9/9 *] ")});
}

// "12 | code" and "| ^~~~" from gcc and clang. A row of a table ends in a bar as well.
bool has_gutter(std::string_view line) {
  return match_shape(line, "9 | ") != 0 || line.starts_with("+++ |") ||
         (line[0] == '|' && (line.size() == 1 || line.back() != '|'));
}

// "CUDA failure 2: out of memory; expr=cudaMalloc(&p, n);" ends as a statement does, but it opens with a message.
bool is_statement(std::string_view line) {
  if (!line.ends_with(");")) return false;
  const std::string_view opening = line.substr(0, line.find_first_of("\"'?"));
  return !contains(opening, ": ") || starts_with_any(line, {"case ", "default:", "for "});
}

bool is_code(std::string_view line) {
  return starts_with_any(line, {"raise ", "warnings.warn(", "assert ", "f\"", "f'", "#include", "static_assert("}) ||
         (line[0] == '"' && !contains(line, "\", line ") && ends_with_any(line, {"\"", "\")"}) &&
          !contains(line, "\": ") && contains(line, " ")) ||
         is_statement(line) || match_shape(line, "-*> 9 ") != 0;
}

}  // namespace

// Flattened, so that each shape and word list is compiled into its own few comparisons.
[[gnu::flatten]] LineForm classify(std::string_view line) {
  if (line.empty()) return {LineKind::kBlank};
  if (has_gutter(line)) return {LineKind::kExcerpt};
  if (line.find_first_not_of("^~ ") == kNowhere) return {LineKind::kCaret};
  if (starts_with_any(line, {"File \"", "File /", "File ~", "Cell In", "Traceback (most"})) return {LineKind::kFrame};
  // The pieces of a frame that uv has wrapped, and the boxes that Rich draws around frames.
  if (line == "File" || match_shape(line, "line 9, in ") != 0 || match_shape(line, "*\", line 9, in ") != 0 ||
      line.ends_with("│"))
    return {LineKind::kFrame};
  if (const size_t space = line.find(' '); space != kNowhere && line.substr(space).starts_with(" in ") &&
                                           line[space - 1] == ':' && contains(line.substr(0, space), ".py:"))
    return {LineKind::kFrame};  // as pytest shows it
  if (line.starts_with("ptxas info") && !contains(line, "debugging")) return {LineKind::kCompilerWarning};
  if (line.starts_with("FAILED: ")) return {LineKind::kFailedJob, {}, line.substr(8)};
  if (starts_with_any(line, {"detected during", "instantiation of \"", "In file included from"})) {
    const size_t from = line.rfind(" of ");
    const size_t at = line.rfind("at line ");
    Place place;
    if (at != kNowhere && from != kNowhere && from > at) {
      std::from_chars(line.data() + at + 8, line.data() + from, place.line);
      place.file = line.substr(from + 4);
    }
    return {LineKind::kContext, place, line};
  }
  if (line.starts_with("CMake ")) {
    if (line.starts_with("CMake Error")) return {LineKind::kCMakeError, {}, line};
    if (starts_with_any(line, {"CMake Warning", "CMake Deprecation"})) return {LineKind::kCMakeWarning, {}, line};
  }
  // Parallel jobs can put one's error on the end of another's line.
  if (const size_t length = step_number_length(line); length != 0 && !contains(line, ": error")) {
    return {LineKind::kStep, {}, line.substr(length)};
  }
  if (is_nvidia_tool_error(line)) return {LineKind::kError, {}, trim_left(line.substr(line.find(" :") + 2))};
  if (is_exception(line)) return {LineKind::kException, {}, line};
  if (std::string_view typed = line; take_prompt(typed)) return {LineKind::kPrompt, {}, typed};
  if (is_code(line) && !contains(line, ": error")) return {LineKind::kExcerpt};
  if (const LineForm form = diagnostic_in(line); form.kind != LineKind::kPlain) return form;
  if (starts_with_any(line, {"error:", "ERROR:", "Error:", "fatal:", "fatal error", "LLVM ERROR", "Catastrophic error",
                             "cp: cannot", "#error "}) ||
      line.ends_with(": Permission denied")) {
    return {LineKind::kError, {}, line};
  }
  return {is_command(line) ? LineKind::kCommand : LineKind::kPlain, {}, line};
}

bool names_a_class(std::string_view line) {
  const std::string_view name = line.substr(0, line.find(": "));
  const size_t dot = name.rfind('.');
  return name.size() < line.size() && dot != kNowhere && is_upper(line[dot + 1]) &&
         std::ranges::all_of(name, [](char c) { return is_word(c) || c == '.'; });
}

Place place_in(std::string_view line) {
  for (size_t dot = line.find('.'); dot != kNowhere; dot = line.find('.', dot + 1)) {
    const size_t end = line.find_first_of(":( ", dot);
    if (end == kNowhere) break;
    const size_t start = line.find_last_of(" ([\"'", dot) + 1;
    Place place{line.substr(start, end - start)};
    const bool is_code_file =
        is_source(place.file) ||
        ends_with_any(place.file, {".h", ".hpp", ".cuh", ".py", ".rs", ".cmake", "CMakeLists.txt", ".build"});
    std::from_chars(line.data() + end + 1, line.data() + line.size(), place.line);
    if (is_code_file && place.line != 0) return place;
  }
  return {};
}

bool starts_a_record(std::string_view line, bool mid_word) {
  if (starts_with_any(line, {"Killed", "Segmentation fault", "Aborted", "make: ", "make[", "gmake", "ninja: ", "ptxas ",
                             "FAILED: ", "Traceback (", "File \"", "collect2: ", "CMake Error",
                             "/usr/bin/ld: ", "Successfully ", "nvcc fatal", "nvcc error", "compilation terminated"}) ||
      step_number_length(line) != 0 || (is_exception(line) && is_upper(line[0]))) {
    return true;
  }
  if (mid_word) return false;
  const LineForm form = classify(line);
  const bool names_its_tool = form.kind == LineKind::kError && form.body.size() < line.size();
  return form.place.line != 0 || names_its_tool || awaits_severity(line) || form.kind == LineKind::kFrame ||
         form.kind == LineKind::kPrompt || form.kind == LineKind::kCaret || form.kind == LineKind::kException ||
         has_gutter(line) || line.starts_with("-- ") ||
         (form.kind == LineKind::kCommand && is_compiler(line.substr(0, line.find(' '))));
}

bool awaits_severity(std::string_view line) {
  if (line.ends_with(" fatal")) line.remove_suffix(6);
  if (!line.ends_with(':') || starts_with_any(line, {"from ", "In file "})) return false;
  line.remove_suffix(1);
  const Place place = place_at_end(line);
  return place.line != 0 && place.file.data() == line.data();
}

bool continues_command(std::string_view line) {
  if (contains(line, ": ") || line.starts_with("-- ") || starts_a_record(line, true)) return false;
  return line[0] == '-' || contains_any(line, {" -D", " -I", " -o ", " -c ", " --", "'-D"}) ||
         (!contains(line, " ") && contains(line, "/"));
}

bool is_advisory(std::string_view line) {
  const std::string lower = lowered(line.substr(0, 1000));
  const bool logged_as_such = starts_with_any(line, {"W ", "I ", "E ", "-- "}) || match_shape(line, "W9 ") != 0 ||
                              match_shape(line, "I9 ") != 0 || contains_any(line, {"WARN", "INFO", "[W:", "[W "});
  return logged_as_such ||
         contains_any(lower, {"warning:", "warning :", "warning]", "skipp", "optional ", "falling back", "fall back",
                              "fallback", "ignoring", "continuing", "will be disabled"});
}

bool is_foreign_path(std::string_view path) {
  std::string plain(path);
  std::ranges::replace(plain, '\\', '/');
  if (starts_with_any(plain, {"/usr/include/", "/usr/lib", "/usr/local/include/", "/opt/rh/", "<"})) return true;
  if (contains_any(plain,
                   {"tmpxft_", ".cudafe1.", "/sysroot/", "/include/c++/", "/lib/gcc/", "/lib/clang/", "Program Files",
                    "/Windows Kits/", "/VC/Tools/", "-linux/include/", "torch/include/", "/include/ATen/",
                    "/include/c10/", "/include/crt/", "/include/cccl/", "/include/pybind11/"})) {
    return true;
  }
  const size_t include = plain.find("/include/");
  if (include == kNowhere) return false;
  const std::string_view prefix = std::string_view(plain).substr(0, include);
  const std::string_view folder = base_name(prefix);
  return folder == "cuda" || match_shape(folder, "cuda-9") != 0 || contains(folder, "conda") || folder == ".." ||
         prefix.substr(0, prefix.size() - folder.size()).ends_with("/envs/") || contains(prefix, "-packages/nvidia/");
}

JobFiles job_files(std::string_view line) {
  const auto separates = [](char c) { return c == ' ' || c == '"' || c == '\'' || c == ',' || c == '[' || c == ']'; };
  JobFiles files;
  // File names are found by their extensions, since a command has few dots and many bytes.
  for (size_t dot = line.find('.'); dot != kNowhere && dot + 1 < line.size(); dot = line.find('.', dot + 1)) {
    if (line[dot + 1] != 'c' && line[dot + 1] != 'o') continue;
    size_t end = dot + 1;
    while (end < line.size() && is_letter(line[end])) ++end;
    if (end < line.size() && !separates(line[end])) continue;
    size_t start = dot;
    while (start > 0 && !separates(line[start - 1])) --start;
    const std::string_view path = line.substr(start, end - start);
    if (files.source.empty() && is_source(path) && path[0] != '-') files.source = path;
    if (files.object.empty() && is_object(path)) files.object = path;
  }
  return files;
}

std::string_view job_stem(std::string_view path) {
  std::string_view name = base_name(path);
  name.remove_prefix(match_shape(name, "tmpxft_*-9_"));
  if (const size_t at = name.find("_generated_"); at != kNowhere) name.remove_prefix(at + 11);
  return name.substr(0, name.find('.'));
}

std::string source_of_object(std::string_view object) {
  std::string_view path = object.substr(0, object.rfind('.'));
  if (path.ends_with(".cuda") || contains(path, "tmpxft_")) return std::string(job_stem(object)) + ".cu";
  if (!is_source(path)) return {};
  if (const size_t at = path.find("_generated_"); at != kNowhere) return std::string(path.substr(at + 11));
  if (const size_t at = std::min(path.find(".dir/"), path.find(".dir\\")); at != kNowhere) path.remove_prefix(at + 5);
  return std::string(path);
}

}  // namespace wg::builds::logs
