#include "support/c_escapes.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace wg {

std::string without_c_escapes(std::string_view text) {
  constexpr std::string_view kLetters = "abfnrtv", kControls = "\a\b\f\n\r\t\v";
  std::string plain;
  for (size_t at = 0; at < text.size();) {
    const char letter = text[at++];
    if (letter != '\\' || at == text.size()) {
      plain += letter;
      continue;
    }
    const std::string_view digits = text.substr(at, 3);
    unsigned code = 0;
    const size_t length = std::from_chars(digits.begin(), digits.end(), code, 8).ptr - digits.begin();
    const size_t control = kLetters.find(text[at]);
    if (length != 0) {
      plain += static_cast<char>(code);
    } else {
      plain += control != std::string_view::npos ? kControls[control] : text[at];
    }
    at += std::max<size_t>(length, 1);
  }
  return plain;
}

std::string with_c_escapes(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (byte == '"' || byte == '\\') text += '\\';
    text += byte >= ' ' && byte <= '~' ? std::string(1, byte) : fmt::format("\\{:03o}", static_cast<uint8_t>(byte));
  }
  return text;
}

}  // namespace wg
