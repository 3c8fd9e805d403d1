// The user's source files, as reports need them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "report/finding.h"

namespace wg::report {

/// Reads each file once, when it is first needed.
class Sources {
 public:
  using Texts = std::map<std::string, std::string>;

  /// Paths below `folder` are shown relative to it.
  /// With `recorded`, those texts are the only files that there are.
  explicit Sources(std::string folder, std::shared_ptr<const Texts> recorded = nullptr)
      : folder_(std::move(folder)), recorded_(std::move(recorded)) {}

  /// Line `number`, from 1, without its ending. Null if the file cannot be read or is shorter.
  const std::string* line(const std::string& file, int number);
  bool readable(const std::string& file) { return lines(file).has_value(); }

  std::string shown_path(const std::string& file) const;

  /// Whether the frame is in the CUDA toolkit's headers or the system's, and so not the user's to change.
  bool is_library(const Frame& frame);
  /// The frame to show for a stack: the innermost that is the user's own, or failing that the innermost. Null if empty.
  const Frame* lead(const Stack& stack);

 private:
  const std::optional<std::vector<std::string>>& lines(const std::string& file);
  bool is_toolkit_folder(const std::string& folder);

  std::string folder_;
  std::shared_ptr<const Texts> recorded_;
  std::map<std::string, std::optional<std::vector<std::string>>> files_;
  std::map<std::string, bool> toolkit_folders_;
};

bool is_python(const Frame& frame);

/// Nothing if it cannot be read.
std::optional<std::string> read_source(const std::string& file);

/// `path` without "." and ".." parts.
std::string normal_path(const std::string& path);

/// A source line without its indentation, trailing blanks or trailing comment.
std::string_view code_of(std::string_view line);

}  // namespace wg::report
