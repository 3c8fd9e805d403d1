#include "debugger/values/printf.h"

#include <fmt/printf.h>

#include <algorithm>
#include <vector>

#include "debugger/values/arithmetic.h"
#include "debugger/values/expression.h"
#include "debugger/values/format.h"
#include "support/trimmed.h"

namespace wg::debugger {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kLongestString = 200, kMostWidthDigits = 3;

struct Conversion {
  std::string before;   // the text since the last one
  std::string options;  // flags, width and precision
  std::string length;   // such as "ll"
  char letter = 0;
  Expression argument;
};

struct Format {
  std::vector<Conversion> conversions;
  std::string tail;
};

/// What the string at the start of `text` says. `text` keeps the rest.
std::string take_quoted(std::string_view& text) {
  constexpr std::string_view kEscapes = "nt\\\"'", kMeanings = "\n\t\\\"'";
  if (!text.starts_with('"')) throw InputError("the format must be in double quotes");
  std::string said;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == '"') {
      text = trimmed(text.substr(at + 1));
      return said;
    }
    if (text[at] != '\\') {
      said += text[at];
    } else if (const size_t which = ++at < text.size() ? kEscapes.find(text[at]) : kNowhere; which != kNowhere) {
      said += kMeanings[which];
    } else {
      throw InputError(R"(the format's escapes are \n, \t, \\ and \")");
    }
  }
  throw InputError("the format has no closing quote");
}

/// The expression after the comma at the start of `text`. Only a character literal can hold a comma of its own.
Expression take_argument(std::string_view& text) {
  if (text.empty()) throw InputError("the format needs more values");
  if (!text.starts_with(',')) throw InputError("a comma must follow the format");
  size_t end = 1;
  while (end < text.size() && text[end] != ',') end += text.substr(end).starts_with("','") ? 3 : 1;
  Expression argument = parse_expression(text.substr(1, end - 1));
  if (argument.assigns()) throw InputError("`printf` only shows values");
  text.remove_prefix(end);
  return argument;
}

std::string take_run(std::string_view& text, std::string_view letters, size_t most) {
  const std::string_view run = text.substr(0, std::min(text.find_first_not_of(letters), most));
  text.remove_prefix(run.size());
  return std::string(run);
}

Format parse_format(std::string_view text) {
  text = trimmed(text);
  const std::string quoted = take_quoted(text);
  Format format;
  for (std::string_view rest = quoted; !rest.empty();) {
    const char first = rest.front();
    rest.remove_prefix(1);
    if (first != '%' || !take_run(rest, "%", 1).empty()) {
      format.tail += first;
      continue;
    }
    Conversion conversion{.before = std::exchange(format.tail, {}), .options = take_run(rest, "-+ #0", kNowhere)};
    conversion.options += take_run(rest, "0123456789", kMostWidthDigits);
    if (!take_run(rest, ".", 1).empty()) conversion.options += '.' + take_run(rest, "0123456789", kMostWidthDigits);
    conversion.length = take_run(rest, "hlzjtL", 2);
    const std::string letter = take_run(rest, "diuoxXcfFeEgGaAsp", 1);
    if (letter.empty()) throw InputError("a % must lead to one of d i u o x c f e g a s p, with a width under 1000");
    conversion.letter = letter[0];
    conversion.argument = take_argument(text);
    format.conversions.push_back(std::move(conversion));
  }
  if (!text.empty()) throw InputError("there are more values than the format takes");
  return format;
}

std::string string_at(const Value& value, Scope& scope) {
  const bool is_array = value.type->kind == Type::Kind::kArray;
  if (!is_array && value.type->kind != Type::Kind::kPointer) throw InputError("%s needs a pointer or an array");
  const uint64_t most = is_array && value.type->size != 0 ? value.type->size : kLongestString;
  const Bytes own = is_array && value.address ? Bytes::of(*value.address, 8) : contents(value, scope);
  std::string text;
  for (uint64_t index = 0; index < std::min(most, kLongestString); ++index) {
    const Bytes letter = is_array && !value.address ? own.slice(index, 1) : scope.read(own.bits() + index, 1);
    if (letter.undefined_bits() != 0) return text + "<undefined>";
    if (letter.bits() == 0) break;
    text += static_cast<char>(letter.bits());
  }
  return text;
}

std::string convert(const Conversion& conversion, Scope& scope) {
  const Value value = evaluate(conversion.argument, scope);
  if (!value.missing.empty() || (value.type->is_scalar() && contents(value, scope).undefined_bits() != 0))
    return format_value(value, scope);
  const std::string spec = '%' + conversion.options + conversion.letter;
  if (conversion.letter == 's') return fmt::sprintf(spec, string_at(value, scope));
  const Scalar given = scalar_of(value, scope);
  if (conversion.letter == 'p') return fmt::sprintf('%' + conversion.options + 's', fmt::format("{:#x}", given.bits));
  if (conversion.letter == 'c')
    return fmt::sprintf('%' + conversion.options + 's',
                        std::string(1, static_cast<char>(converted(given, builtin_type("char")).bits)));
  if (std::string_view("diuoxX").find(conversion.letter) == kNowhere) {
    const Scalar number = converted(given, builtin_type("double"));
    return fmt::sprintf(spec, floating_in(*number.type, number.bits));
  }
  const bool is_signed = conversion.letter == 'd' || conversion.letter == 'i';
  // With no length, a wide value is not cut short as C would cut it.
  const uint64_t size = conversion.length == "hh"   ? 1
                        : conversion.length == "h"  ? 2
                        : conversion.length.empty() ? std::max<uint64_t>(given.type->size, 4)
                                                    : 8;
  const Scalar number = converted(given, integer_type(size, is_signed));
  const uint64_t bits = integer_in(*number.type, number.bits);
  return is_signed ? fmt::sprintf(spec, static_cast<int64_t>(bits)) : fmt::sprintf(spec, bits);
}

}  // namespace

std::string format_like_printf(std::string_view text, Scope& scope) {
  const Format format = parse_format(text);
  std::string result;
  for (const Conversion& conversion : format.conversions) result += conversion.before + convert(conversion, scope);
  return result + format.tail;
}

void check_printf(std::string_view text) { parse_format(text); }

}  // namespace wg::debugger
