// Users' text on its way to a terminal or into a command.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace wg {

/// `text` with control characters, direction overrides and invalid UTF-8 written as \xNN, so that it stays one line of
/// plain text.
std::string printable(std::string_view text);

/// `word` as one word for any POSIX shell, with its bytes as they are.
std::string script_word(std::string_view word);

/// The same for a command that is shown. What is not printable goes in $'...', which bash, zsh and POSIX 2024 read.
std::string shell_word(std::string_view word);
std::string shell_command(std::span<const std::string> words);

/// "1 error", "2,048 errors". `plural` is for nouns that do not just add an s.
std::string counted(uint64_t count, std::string_view noun, std::string_view plural = {});

}  // namespace wg
