#include "support/printable.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace wg {
namespace {

/// The length of the harmless character at the start of `text`, or 0.
size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<uint32_t, 3> kLeast{0xA0, 0x800, 0x10000};  // below 0xA0 lie the C1 controls
  const bool invalid = code < kLeast[length - 2] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF);
  const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return invalid || reorders ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = harmless_length(text);
    safe += length != 0 ? std::string(text.substr(0, length)) : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

std::string script_word(std::string_view word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string shell_word(std::string_view word) {
  if (printable(word) == word) return script_word(word);
  std::string quoted = "$'";
  while (!word.empty()) {
    const size_t length = word[0] == '\'' || word[0] == '\\' ? 0 : harmless_length(word);
    // Octal, since a hexadecimal escape may swallow the digits after it.
    quoted +=
        length != 0 ? std::string(word.substr(0, length)) : fmt::format("\\{:03o}", static_cast<uint8_t>(word[0]));
    word.remove_prefix(std::max<size_t>(length, 1));
  }
  return quoted + "'";
}

std::string shell_command(std::span<const std::string> words) {
  std::string command;
  for (const std::string& word : words) command += (command.empty() ? "" : " ") + shell_word(word);
  return command;
}

std::string counted(uint64_t count, std::string_view noun, std::string_view plural) {
  std::string digits = std::to_string(count);
  for (size_t at = digits.size(); at > 3;) digits.insert(at -= 3, ",");
  if (count == 1) return fmt::format("1 {}", noun);
  return plural.empty() ? fmt::format("{} {}s", digits, noun) : fmt::format("{} {}", digits, plural);
}

}  // namespace wg
