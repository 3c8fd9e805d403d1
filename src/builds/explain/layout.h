// Undoes what terminals, CI systems and containers do to the layout of a log: wrapping and prefixes.
#pragma once

#include <utility>
#include <vector>

#include "builds/explain/lines.h"

namespace wg::builds::logs {

/// `line` without timestamps, Docker step numbers, rank and service names and quotation marks of replies.
/// Its own indentation stays.
std::string_view strip_prefixes(std::string_view line);

/// Joins lines that were wrapped at a fixed width, which it finds from the start of the log, and strips prefixes.
/// A joined line has the number of its first part.
class Unwrapper {
 public:
  explicit Unwrapper(LineSink sink) : sink_(std::move(sink)) {}

  void add(uint64_t number, std::string_view text);
  void finish();

 private:
  void measure();
  void join(uint64_t number, std::string_view text);
  void flush();

  LineSink sink_;
  std::vector<std::pair<uint64_t, std::string>> sample_;
  size_t sample_bytes_ = 0;
  bool measured_ = false;
  size_t width_ = 0;       // 0: not wrapped
  bool at_words_ = false;  // wrapped between words, where that was possible
  bool certain_ = false;   // enough lines have that width to rule out chance
  std::string held_;       // a line that may go on
  uint64_t held_number_ = 0;
  size_t last_width_ = 0;  // of the last part of held_
};

}  // namespace wg::builds::logs
