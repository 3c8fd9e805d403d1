// What each fuzz target defines, and may use. libfuzzer.cpp calls it with new inputs, and replay.cpp with those kept.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace wg::fuzz {

/// It may throw InputError or Unsupported, which is a refusal. Anything else that ends it is a fault of ours.
void try_input(std::string_view input);

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "wrong answer: %s\n", what);
  std::abort();
}

inline bool is_safe_to_print(std::string_view text) {
  return std::ranges::none_of(text,
                              [](char c) { return (c >= 0 && c < ' ' && c != '\n' && c != '\t') || c == '\x7f'; });
}

}  // namespace wg::fuzz
