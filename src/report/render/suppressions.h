// Findings that the user has looked at and accepts. docs/reference/ci.md describes the file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/render/run_report.h"

namespace wg::report {

class Suppressions {
 public:
  /// Adds the entries of a file that is called `name`. Throws InputError, with the line at fault.
  void read(std::string_view text, const std::string& name);

  /// Whether an entry covers the finding, whose stacks must be resolved.
  bool cover(const Finding& finding, Sources& sources);

  /// Where the entries that have covered nothing are: "known.toml:12".
  std::vector<std::string> unused() const;

  /// A frame. An empty pattern matches anything.
  struct Place {
    std::string file, function, code;
    int line = 0;
    std::vector<std::string> callers;  // of a site: the text of each calling line, or else the caller's name
  };

  struct Entry {
    std::string kind, kernel, message;
    Place anywhere;            // in any frame of any stack
    std::vector<Place> sites;  // each is one of the finding's own: the fault, or a side of its race
    std::string origin;
    bool used = false;
  };

 private:
  std::vector<Entry> entries_;
};

/// The suppressions file `earlier`, which may be empty, with an entry for each finding that it does not cover yet.
std::string generate_suppressions(const RunReport& report, Sources& sources, std::string_view earlier);

}  // namespace wg::report
