// Tests on ASCII text that run for every line of a log, and so avoid locales and allocation.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

namespace wg::builds::logs {

using Words = std::initializer_list<std::string_view>;
constexpr size_t kNowhere = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_letter(char c) { return is_upper(c) || (c >= 'a' && c <= 'z'); }
constexpr bool is_word(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }
constexpr bool is_utf8_tail(char c) { return (c & 0xC0) == 0x80; }

constexpr std::string_view trim_left(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return text;
}

constexpr std::string_view trim_right(std::string_view text) {
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

constexpr std::string_view trim(std::string_view text) { return trim_right(trim_left(text)); }

/// As string_view's find, which stops at each occurrence of the first character. So that is never a space here.
constexpr size_t position_of(std::string_view text, std::string_view part) {
  if (part.size() < 2 || part[0] != ' ') return text.find(part);
  size_t at = text.find(part.substr(1), 1);
  while (at != kNowhere && text[at - 1] != ' ') at = text.find(part.substr(1), at + 1);
  return at == kNowhere ? at : at - 1;
}

constexpr bool contains(std::string_view text, std::string_view part) { return position_of(text, part) != kNowhere; }

inline bool contains_any(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

inline bool starts_with_any(std::string_view text, Words starts) {
  return !text.empty() && std::ranges::any_of(starts, [&](std::string_view start) {
    return text[0] == start[0] && text.starts_with(start);
  });
}

inline bool ends_with_any(std::string_view text, Words ends) {
  return !text.empty() && std::ranges::any_of(ends, [&](std::string_view end) {
    return text.back() == end.back() && text.ends_with(end);
  });
}

inline std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = is_upper(c) ? static_cast<char>(c + 'a' - 'A') : c;
  return lower;
}

/// The last part of a Unix or Windows path.
constexpr std::string_view base_name(std::string_view path) {
  size_t start = path.size();
  while (start > 0 && path[start - 1] != '/' && path[start - 1] != '\\') --start;
  return path.substr(start);
}

/// The length of the start of `text` that has this shape, or 0. In a shape, `9` is a run of digits, `*` is up to 80
/// bytes before the shape's next character, and the end of the text may stand for a final space.
constexpr size_t match_shape(std::string_view text, std::string_view shape) {
  constexpr size_t kLongestGap = 80;
  size_t at = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t from = at;
    if (shape[i] == '9') {
      while (at < text.size() && is_digit(text[at])) ++at;
      if (at == from) return 0;
    } else if (shape[i] == '*') {
      const std::string_view gap = text.substr(at, kLongestGap);
      at += std::min(gap.find(shape[i + 1]), gap.size());
    } else if (at < text.size() && text[at] == shape[i]) {
      ++at;
    } else if (at < text.size() || shape.substr(i) != " ") {
      return 0;
    }
  }
  return at;
}

}  // namespace wg::builds::logs
