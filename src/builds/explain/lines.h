// Cuts the text of a log into numbered lines that are safe to print.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace wg::builds::logs {

/// Receives a line and its number in the file. Several lines may share a number: the states of a progress bar, the
/// lines of a quoted string, the pieces of an enormous line.
using LineSink = std::function<void(uint64_t number, std::string_view text)>;

/// Takes any line ending. Terminal escapes and control characters are dropped, typographic quotes and spaces become
/// ASCII, and a byte that is not UTF-8 is written as \xNN.
class LineSplitter {
 public:
  explicit LineSplitter(LineSink sink) : sink_(std::move(sink)) {}

  /// The first piece decides the line ending and is_binary(), so make it a few kilobytes at least.
  void feed(std::string_view text);
  void finish();

  /// Nothing reaches the sink if this is true.
  bool is_binary() const { return is_binary_; }

 private:
  void split(std::string_view text);
  void emit(std::string_view line);
  void emit_unescaped(std::string_view line);

  LineSink sink_;
  bool is_binary_ = false;
  char line_end_ = 0;
  uint64_t number_ = 1;
  std::string partial_line_, cleaned_;
};

}  // namespace wg::builds::logs
