#include "builds/explain/scope.h"

#include <cstdlib>

#include "builds/explain/strings.h"
#include "builds/explain/syntax.h"
#include "builds/explain/version_advice.h"
#include "support/demangle.h"
#include "support/function_name.h"
#include "support/printable.h"
#include "support/spelling.h"

namespace wg::builds::logs {
namespace {

constexpr size_t kLongestValue = 200;
// A source that a program wrote to compile at run time: straight in a temporary folder or in a cache, under a long
// number.
const std::string kGeneratedFile = R"((?i)(?:/tmp/|\\Temp\\|cache[/\\].*)[^/\\]*[0-9a-f]{8}[^/\\]*$|^default_program$)";

std::string kind_name(Message::Kind kind) {
  switch (kind) {
    case Message::Kind::kCompileError:
      return "compile";
    case Message::Kind::kToolError:
      return "tool";
    case Message::Kind::kException:
      return "exception";
    case Message::Kind::kCMakeError:
      return "cmake";
    default:
      return "output";
  }
}

// "at::Tensor ns::f<int>(at::Tensor)" is "ns::f". The types around a name say nothing of its owner.
std::string qualified_name(std::string_view symbol) {
  // What the demangler refuses, such as a name that was cut off, still shows its first namespace.
  if (symbol.starts_with("_Z")) {
    for (const std::string_view owner : {"3c10", "2at", "5torch", "6caffe2"}) {
      if (symbol.find(owner) == symbol.find_first_of("0123456789")) return std::string(owner.substr(1)) + "::";
    }
  }
  if (const size_t at = symbol.find("dllimport) "); at != kNowhere) symbol.remove_prefix(at + 11);
  const std::string name = bare_function_name(symbol);
  // "vtable for at::X" and MSVC's "class at::Tensor __cdecl f" still have words before the name.
  return name.substr(name.rfind(' ', name.find("operator")) + 1);
}

// A mangled name may have been wrapped, and a line of one word after it may or may not be its rest.
std::string readable_symbol(std::string lines) {
  for (size_t end = lines.rfind('\n'); end != kNowhere; end = lines.rfind('\n')) {
    std::string whole = lines;
    std::erase(whole, '\n');
    // A name whose arguments cannot be read comes back with "(...)" for them.
    if (std::string symbol = demangle(whole); symbol != whole && !symbol.ends_with("(...)")) return symbol;
    lines.resize(end);
  }
  return demangle(lines);
}

// Short names are all near one another, so only a long one is taken for a misspelling.
std::string cuda_spelling(const std::string& name, std::span<const std::string> cuda_names) {
  constexpr size_t kShortest = 6;
  if (name.size() < kShortest || std::ranges::count(cuda_names, name) != 0) return {};
  return nearest_spelling(name, cuda_names);
}

// The folder after a -I of `command` that is named after the library of `header`: "extern/Vec/include" for "vec/a.h".
std::string include_folder(std::string_view command, std::string_view header) {
  const std::string library = '/' + lowered(header.substr(0, header.find_first_of("/\\.")));
  for (size_t at = command.find("-I"); at != kNowhere && library.size() > 1; at = command.find("-I", at + 2)) {
    std::string folder(trim_left(command.substr(at + 2, kLongestValue)));
    folder.resize(std::min(folder.find(' '), folder.size()));
    std::ranges::replace(folder, '\\', '/');
    if (contains(lowered(folder) + '/', library + '/')) return folder;
  }
  return {};
}

std::string value_that_fits(const Variables& patterns, const std::string& text) {
  const auto row = std::ranges::find_if(patterns, [&](const auto& entry) { return occurs(entry.second, text); });
  return row == patterns.end() ? "" : row->first;
}

// ptxas gives sizes in hexadecimal.
std::string in_decimal(const std::string& value) {
  return value.starts_with("0x") ? std::to_string(std::strtoull(value.c_str(), nullptr, 16)) : value;
}

std::string one_line(std::string value) {
  std::ranges::replace(value, '\n', ' ');
  if (value.size() <= kLongestValue) return value;
  size_t end = kLongestValue;
  while (end > 0 && is_utf8_tail(value[end])) --end;
  return value.substr(0, end) + "...";
}

}  // namespace

std::optional<std::string> Scope::of_message(std::string_view name) const {
  const Message& message = *hit_.message;
  if (name == "kind") {
    // An exception behind a prefix of an unknown form is still one.
    const bool raised = message.kind == Message::Kind::kOutput && occurs("[a-z]Error:", message.lines[hit_.first].text);
    return kind_name(raised ? Message::Kind::kException : message.kind);
  }
  if (name == "source_name") return std::string(base_name(get("source")));
  if (name == "file") return message.file;
  if (name == "project_file") return is_foreign_path(message.file) ? "" : message.file;
  if (name == "generated") return occurs(kGeneratedFile, message.file) ? "yes" : "";
  if (name == "fresh_source") return is_fresh_source() ? "yes" : "";
  if (name == "raised_in") return message.traceback.innermost.file;
  if (name == "statement") return std::string(trim(message.traceback.statement));
  if (name == "building") return message.during_build ? "yes" : "";
  if (name == "printed_in_build") return !message.is_error() && digest_.has_build ? "yes" : "";
  if (name == "command") return message.job ? message.job->command : "";
  if (name == "source") return message.job ? message.job->source : "";
  if (name == "symbol") return readable_symbol(get("linker_name"));
  if (name == "symbol_name") return qualified_name(get("symbol"));
  if (name == "spelling") return cuda_spelling(get("name"), book_.cuda_names);
  if (name == "include_folder") return include_folder(get("command"), get("name"));
  if (name == "text") return message.lines[hit_.first].text;
  if (name == "words") {
    const size_t colon = message.words.starts_with('\'') ? kNowhere : message.words.substr(0, 30).find(": ");
    return std::string(trim(std::string_view(message.words).substr(colon == kNowhere ? 0 : colon + 1)));
  }
  if (name != "context") return std::nullopt;
  std::string context = message.traceback.text;
  for (const auto* lines : {&message.lines, &message.details}) {
    for (const Evidence& line : *lines) context.append(line.text) += '\n';
  }
  return context;
}

std::string Scope::get(std::string_view name) const {
  if (const auto capture = hit_.captures.find(name); capture != hit_.captures.end()) return in_decimal(capture->second);
  if (auto value = of_message(name)) return *value;
  if (name == "program") return program();
  if (name == "finished") return digest_.outcome == Outcome::kFinished ? "yes" : "";
  if (const auto fact = digest_.facts.find(name); fact != digest_.facts.end()) return fact->second.value;
  if (const auto table = book_.tables.find(name); table != book_.tables.end()) {
    const auto row = table->second.find(get("name"));
    return row == table->second.end() ? "" : row->second;
  }
  if (const auto family = book_.families.find(name); family != book_.families.end()) {
    return value_that_fits(family->second, get(hit_.captures.contains("linker_name") ? "symbol_name" : "name"));
  }
  if (const auto mention = book_.mentions.find(name); mention != book_.mentions.end()) {
    // The diagnostic's own words say more than the source and the notes that come with it.
    const std::string value = value_that_fits(mention->second, get("words"));
    return value.empty() ? value_that_fits(mention->second, get("context")) : value;
  }
  return version_advice(name, [this](std::string_view other) { return get(other); });
}

// A released project compiles for others, so its errors come from the tools and libraries around it. An error is the
// source's own only in a file of a project that nobody downloaded, and in a log that shows which error came first.
bool Scope::is_fresh_source() const {
  const Message& message = *hit_.message;
  const bool shows_start = message.job && message.job->shown_at.number < message.lines[0].number;
  return !get("project_file").empty() && get("generated").empty() && !digest_.facts.contains("downloaded") &&
         (shows_start || digest_.facts.contains("only_error"));
}

// The command that ran the program, to be run again under warpgrind.
std::string Scope::program() const {
  const Message& message = *hit_.message;
  // Only plain words are repeated, so that a log cannot put a second command into the advice.
  if (message.typed.size() < kLongestValue && occurs(R"(\A[\w ./=:,@%+-]+\z)", message.typed) &&
      !occurs(R"(\A(?:sudo|warpgrind|compute-sanitizer|cuda-\w+|cat|tail|docker|sbatch)\b)", message.typed)) {
    return (occurs(R"(\A\w+=)", message.typed) ? "env " : "") + message.typed;
  }
  if (digest_.facts.contains("pytest")) return "pytest";
  const std::string script = shell_word(message.traceback.script);
  return message.traceback.script.empty() || script.size() > kLongestValue / 2 ? "YOUR_COMMAND" : "python " + script;
}

bool Scope::meets(std::span<const Condition> conditions) const {
  return std::ranges::all_of(conditions, [&](const Condition& condition) {
    return occurs(condition.pattern, get(condition.variable)) == condition.wanted;
  });
}

std::optional<std::string> Scope::fill(std::string_view text) const {
  const bool is_command = text.starts_with("$ ");
  std::string out;
  for (size_t open = text.find('{'); open != kNowhere; open = text.find('{')) {
    const size_t close = text.find('}', open);
    const std::string_view field = text.substr(open + 1, close - open - 1);
    const size_t bar = field.find('|');
    const std::string_view name = field.substr(0, bar);
    const std::string value = one_line(get(name));
    if (value.empty() && bar == kNowhere) return std::nullopt;
    out += text.substr(0, open);
    if (value.empty()) {
      out += field.substr(bar + 1);
    } else {
      // `program` is a command, whose words are quoted already.
      out += is_command && name != "program" ? shell_word(value) : value;
    }
    text.remove_prefix(close + 1);
  }
  return out.append(text);
}

}  // namespace wg::builds::logs
