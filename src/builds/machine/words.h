// Small pieces of text handling for command lines, the files of /proc and reports.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace wg::builds {

using Words = std::vector<std::string>;

constexpr uint64_t kMiB = uint64_t{1} << 20, kGiB = uint64_t{1} << 30;

inline bool has_text(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

/// A compiler skips the mark only at the very start of a file.
inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

/// The non-empty pieces between any of `separators`.
Words split_any(std::string_view text, std::string_view separators);
/// Splits at white space, honouring quotes and backslashes as a compiler's option file does.
Words split_quoted(std::string_view text);
std::string joined(std::span<const std::string> words, std::string_view separator = ", ");
/// The first few of `words`, and how many more there are.
std::string some_of(std::span<const std::string> words, size_t most = 3);
/// Appends `word` unless it is there already.
void add_once(Words& words, std::string word);

/// The rest of the line after the first `marker`, without leading blanks. Empty if there is no marker.
std::string_view text_after(std::string_view text, std::string_view marker);
/// The decimal number that `text` starts with.
std::optional<uint64_t> leading_number(std::string_view text);

/// Reads "8G", "1.5GiB", "512 MB" or a count of bytes. Units are powers of 1,024.
std::optional<uint64_t> parse_size(std::string_view text);
/// "1.5 GiB", "512 MiB"
std::string size_text(uint64_t bytes);
/// "3.2 s", "4 min 10 s"
std::string duration_text(double seconds);

/// Any strings as one, each with its length in front.
std::string pack_words(std::span<const std::string> words);
/// The reverse. What is cut short is left out.
Words unpack_words(std::string_view packed);

}  // namespace wg::builds
