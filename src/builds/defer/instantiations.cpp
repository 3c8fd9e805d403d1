#include "builds/defer/instantiations.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <span>

#include "builds/machine/words.h"
#include "support/trimmed.h"

namespace wg::builds {
namespace {

using Tokens = std::span<const std::string_view>;

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

/// Of the comment, literal, word or single character that `text` starts with.
size_t token_size(std::string_view text) {
  const auto through = [&](std::string_view end, size_t from) {
    const size_t at = text.find(end, from);
    return at == std::string_view::npos ? text.size() : at + end.size();
  };
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return through("*/", 2);
  size_t size = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (size < text.size() && text[size] != text[0] && text[size] != '\n') size += text[size] == '\\' ? 2 : 1;
    return std::min(size + 1, text.size());
  }
  if (!is_word_letter(text[0])) return size;
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  while (size < text.size() && (is_word_letter(text[size]) || (is_number && text[size] == '\''))) ++size;
  if (text[size - 1] != 'R' || !text.substr(size).starts_with('"')) return size;
  const size_t open = std::min(text.find('(', size), text.size());
  return through(")" + std::string(text.substr(size + 1, open - size - 1)) + "\"", open);
}

/// It has the same lines.
std::string without_comments(std::string_view text) {
  std::string plain;
  for (size_t size = 0; !text.empty(); text.remove_prefix(size)) {
    const std::string_view token = text.substr(0, size = token_size(text));
    if (token.starts_with("//") || token.starts_with("/*")) {
      plain.append(1, ' ').append(static_cast<size_t>(std::ranges::count(token, '\n')), '\n');
    } else {
      plain += token;
    }
  }
  return plain;
}

/// "include" for `# include <a>`. Empty for a line that is no directive.
std::string_view directive_of(std::string_view line) {
  if (!trimmed(line).starts_with('#')) return {};
  const std::string_view rest = trimmed(trimmed(line).substr(1));
  return rest.empty() ? rest : rest.substr(0, token_size(rest));
}

/// Without white space and the preprocessor's line markers.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (size_t size = 0; !text.empty(); text.remove_prefix(size)) {
    const bool is_marker = text.starts_with("# ") && leading_number(text.substr(2));
    size = is_marker ? std::min(text.find('\n'), text.size()) : token_size(text);
    if (!is_marker && std::isspace(static_cast<unsigned char>(text[0])) == 0) tokens.push_back(text.substr(0, size));
  }
  return tokens;
}

/// With a space wherever the original had anything between two of them.
std::string spelt(Tokens tokens) {
  std::string text;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (at != 0 && tokens[at - 1].data() + tokens[at - 1].size() != tokens[at].data()) text += ' ';
    text += tokens[at];
  }
  return text;
}

/// How many tokens the braces at the start of `tokens` span; 0 if they are not closed.
size_t braced_size(Tokens tokens) {
  int depth = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    depth += int{tokens[at] == "{"} - int{tokens[at] == "}"};
    if (depth == 0) return at + 1;
  }
  return 0;
}

bool declares_host_function(Tokens declaration) {
  const auto is_other = [](std::string_view token) {
    return is_one_of(
        token, {"class", "struct", "union", "template", "inline", "static", "constexpr", "=", "#", "__attribute__"});
  };
  return std::ranges::count(declaration, "(") != 0 && std::ranges::none_of(declaration, is_other);
}

/// Where the group opens that `tokens` end with, such as `(int a)` or `<half, (1 > 0)>`. 0 if it does not.
size_t start_of_last_group(Tokens tokens) {
  int parentheses = 0, angles = 0;
  for (size_t at = tokens.size(); at-- > 0;) {
    parentheses += int{tokens[at] == ")"} - int{tokens[at] == "("};
    if (parentheses == 0) angles += int{tokens[at] == ">"} - int{tokens[at] == "<"};
    if (parentheses == 0 && angles == 0) return at;
  }
  return 0;
}

/// Where the qualified name starts that `tokens` end with, such as `a::b<1>::c<2>`.
size_t start_of_last_name(Tokens tokens) {
  while (!tokens.empty()) {
    if (tokens.back() == ">") tokens = tokens.first(start_of_last_group(tokens));
    if (!tokens.empty()) tokens = tokens.first(tokens.size() - 1);
    if (tokens.size() < 2 || spelt(tokens.last(2)) != "::") break;
    tokens = tokens.first(tokens.size() - 2);
  }
  return tokens.size();
}

/// A variable that points to the function, without instantiating it.
std::string pointer_to(Tokens declaration, std::string_view section, int number) {
  const size_t parameters = start_of_last_group(declaration), name = start_of_last_name(declaration.first(parameters));
  return fmt::format("extern template {0};\n__attribute__((used, section(\"{1}\"))) static {2} (*{1}_{3}){4} = &{5};\n",
                     spelt(declaration), section, spelt(declaration.first(name)), number,
                     spelt(declaration.subspan(parameters)), spelt(declaration.subspan(name, parameters - name)));
}

}  // namespace

std::optional<SplitSource> split_source(std::string_view text) {
  const std::string plain = without_comments(without_byte_order_mark(text));
  size_t end = 0;
  for (size_t at = 0, next = 0; at < plain.size(); at = next) {
    next = std::min(plain.find('\n', at), plain.size() - 1) + 1;
    if (directive_of(std::string_view(plain).substr(at, next - at)) == "include") end = next;
  }
  SplitSource split{.body = plain.substr(end) + "\n"};
  split.body_line =
      static_cast<size_t>(std::count(plain.begin(), plain.begin() + static_cast<ptrdiff_t>(end), '\n')) + 1;
  for (const std::string& line : split_any(std::string_view(plain).substr(0, end), "\r\n")) {
    if (!trimmed(line).empty()) split.includes.append(trimmed(line)) += '\n';
  }
  const auto only_chooses = [](const std::string& line) {
    return is_one_of(directive_of(line), {"", "if", "ifdef", "ifndef", "elif", "else", "endif"});
  };
  if (end == 0 || has_text(split.body, "__CUDA_ARCH__") || has_text(split.body, "__global__") ||
      !std::ranges::all_of(split_any(split.body, "\n"), only_chooses)) {
    return std::nullopt;
  }
  return split;
}

std::optional<std::string> hollow_out(std::string_view body, FunctionRef<std::string(Linkage)> statements,
                                      std::string_view pointers) {
  const std::vector<std::string_view> tokens = tokens_of(body);
  std::string hollow;
  int namespaces = 0, functions = 0;
  for (Tokens rest = tokens; !rest.empty();) {
    const auto stop =
        std::ranges::find_if(rest, [](std::string_view token) { return is_one_of(token, {"{", "}", ";"}); });
    if (stop == rest.end()) return std::nullopt;
    const Tokens head(rest.begin(), stop);
    size_t size = head.size() + 1;
    const std::string_view first = head.empty() ? "" : head[0];
    if (first == "template") {
      const bool specialises = head.size() > 2 && head[1] == "<" && head[2] == ">";
      const Tokens declaration = head.subspan(specialises ? 3 : 1);
      if (!declares_host_function(declaration) || declaration[0] == "<" || *stop != (specialises ? "{" : ";"))
        return std::nullopt;
      if (specialises) size = head.size() + braced_size({stop, rest.end()});
      if (size == head.size()) return std::nullopt;
      if (specialises || pointers.empty()) {
        hollow += "template <> __attribute__((noinline)) " + spelt(declaration) + " { " +
                  statements(specialises ? Linkage::kStrong : Linkage::kWeak) + " }\n";
      } else {
        hollow += pointer_to(declaration, pointers, functions);
      }
      ++functions;
    } else {
      const bool opens = first == "namespace" && head.size() > 1 && *stop == "{", closes = head.empty() && *stop == "}";
      if (!opens && !closes && !(is_one_of(first, {"", "using"}) && *stop == ";")) return std::nullopt;
      namespaces += int{opens} - int{closes};
      if (namespaces < 0) return std::nullopt;
      hollow += spelt(rest.first(size)) + "\n";
    }
    rest = rest.subspan(size);
  }
  return namespaces == 0 && functions != 0 ? std::optional(std::move(hollow)) : std::nullopt;
}

}  // namespace wg::builds
