// The report as people read it. All that comes from the user's program or files is made printable here.
#pragma once

#include <string>

#include "report/render/excerpt.h"
#include "report/render/run_report.h"

namespace wg::report {

class TextRenderer {
 public:
  TextRenderer(Sources& sources, Palette palette) : sources_(sources), palette_(palette) {}

  std::string finding(const Reported& entry) const;
  std::string gap(const Gap& gap) const;
  std::string note(const std::string& text) const;
  /// What was found, what was checked and what was not.
  std::string summary(const RunReport& report) const;

 private:
  Sources& sources_;
  Palette palette_;
};

/// "rank 1, pid 4711: ./app --size 8". Empty for the only process of a run.
std::string process_text(const Witness& witness);

/// "a.cu:5", or with no line information the function or object.
std::string short_place(const Frame& frame, const Sources& sources);

}  // namespace wg::report
