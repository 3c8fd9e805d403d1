// Notes on why a report cannot show source lines, or why those that it shows may not be the ones that ran.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "binary/symbols/symbolizer.h"
#include "report/finding.h"
#include "report/render/sources.h"

namespace wg::cli {

class SourceAdvice {
 public:
  using FilesByBinary = std::map<std::string, std::set<std::string>>;

  SourceAdvice(report::Sources& sources, binary::Symbolizer& symbolizer) : sources_(sources), symbolizer_(symbolizer) {}

  /// Returns advice on the lines that a resolved finding lacks, and remembers those of its files that have changed.
  std::set<std::string> review(const report::Finding& finding, const std::string& program);

  /// Notes on files that have changed since their binary was built: those of the findings, then the other ones of
  /// `program` and of the binaries whose kernels ran. They also name files that were edited in place of those, and how
  /// to rebuild.
  std::vector<std::string> changes(FilesByBinary kernel_sources, const std::string& program);

 private:
  report::Sources& sources_;
  binary::Symbolizer& symbolizer_;
  FilesByBinary changed_;
};

}  // namespace wg::cli
