#include "builds/machine/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>

namespace wg::builds {

Words split_any(std::string_view text, std::string_view separators) {
  Words pieces;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    pieces.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

Words split_quoted(std::string_view text) {
  Words words;
  bool in_word = false;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (letter == '\\' && quote != '\'' && at + 1 < text.size()) {
      words.back() += text[++at];
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (letter == quote) {
      quote = 0;
    } else {
      words.back() += letter;
    }
  }
  return words;
}

std::string joined(std::span<const std::string> words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text.append(&word == words.data() ? "" : separator).append(word);
  return text;
}

std::string some_of(std::span<const std::string> words, size_t most) {
  if (words.size() <= most) return joined(words);
  return fmt::format("{} and {} more", joined(words.first(most)), words.size() - most);
}

void add_once(Words& words, std::string word) {
  if (std::ranges::find(words, word) == words.end()) words.push_back(std::move(word));
}

std::string_view text_after(std::string_view text, std::string_view marker) {
  const size_t at = text.find(marker);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + marker.size());
  text = text.substr(0, text.find('\n'));
  return text.substr(std::min(text.size(), text.find_first_not_of(" \t")));
}

std::optional<uint64_t> leading_number(std::string_view text) {
  uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

std::optional<uint64_t> parse_size(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  std::string unit;
  for (const char letter : text.substr(static_cast<size_t>(end - text.data()))) {
    if (letter != ' ') unit += static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  const size_t power = unit.empty() ? std::string_view::npos : std::string_view("KMGT").find(unit[0]);
  if (power != std::string_view::npos) {
    value *= static_cast<double>(uint64_t{1} << (10 * (power + 1)));
    unit.erase(0, unit.size() > 1 && unit[1] == 'I' ? 2 : 1);
  }
  const bool in_range = value >= 0 && value < 0x1p62;
  if (!in_range || (!unit.empty() && unit != "B")) return std::nullopt;
  return static_cast<uint64_t>(value);
}

std::string size_text(uint64_t bytes) {
  if (bytes >= kGiB) return fmt::format("{:.1f} GiB", static_cast<double>(bytes) / kGiB);
  return fmt::format("{} MiB", (bytes + (kMiB / 2)) / kMiB);
}

std::string duration_text(double seconds) {
  if (seconds < 60) return fmt::format("{:.1f} s", seconds);
  const auto whole = static_cast<uint64_t>(seconds);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  if (whole < 48 * uint64_t{3600}) return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
  return fmt::format("{} days", whole / 3600 / 24);
}

std::string pack_words(std::span<const std::string> words) {
  std::string packed;
  for (const std::string& word : words) {
    const auto size = static_cast<uint32_t>(word.size());
    packed.append(reinterpret_cast<const char*>(&size), sizeof size).append(word);
  }
  return packed;
}

Words unpack_words(std::string_view packed) {
  Words words;
  for (uint32_t size = 0; packed.size() >= sizeof size; packed.remove_prefix(sizeof size + size)) {
    std::memcpy(&size, packed.data(), sizeof size);
    if (size > packed.size() - sizeof size) break;
    words.emplace_back(packed.substr(sizeof size, size));
  }
  return words;
}

}  // namespace wg::builds
