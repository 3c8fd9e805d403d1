// What is kept of a Python traceback of any depth.
#pragma once

#include <string>
#include <string_view>

#include "builds/explain/explanation.h"

namespace wg::builds::logs {

struct Traceback {
  std::string statement;                // the last line of source that it quotes
  std::string text;                     // its last lines
  std::string script;                   // the outermost frame's file, if it is the project's
  SourceLine innermost, innermost_own;  // the last frame, and the last one outside installed packages

  /// Takes the next line: a frame, or the source that a frame quotes.
  void add(std::string_view line, bool is_frame);
};

}  // namespace wg::builds::logs
