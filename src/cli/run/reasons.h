// Keeps the notes of a run to one for each reason, however many kernels it applies to.
#pragma once

#include <map>
#include <set>
#include <string>

namespace wg::cli {

/// Lines have the same reason if they differ only in their first name in backquotes.
class Reasons {
 public:
  /// Whether it is the first line with its reason, or that line again.
  bool admit(const std::string& line);
  /// The line, with the other names that its reason has had.
  std::string in_full(const std::string& line) const;

 private:
  struct Names {
    std::string first;
    std::set<std::string> others;
  };

  std::map<std::string, Names> names_;  // by the line without its name
};

}  // namespace wg::cli
