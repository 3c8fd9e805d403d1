// Line coverage of device code, over all the processes of a run.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "report/activity.h"
#include "report/render/sources.h"

namespace wg::timeline {

class Coverage {
 public:
  /// `process` is any number that tells the processes of a run apart.
  void add(size_t process, report::activity::Code code);
  void add(size_t process, const report::activity::Counts& counts);
  /// Adds the lines of all the PTX in an executable or library that a GPU of this architecture could load.
  void add_binary(const std::string& path, int architecture);

  /// An lcov tracefile, with the counts of `earlier` added. Leaves out the files of toolkits and frameworks.
  /// Throws InputError if `earlier` is something else.
  std::string lcov(report::Sources& sources, std::string_view earlier) const;

 private:
  struct Function {
    uint32_t line = 0;
    uint64_t threads = 0;
  };
  struct File {
    std::map<uint32_t, uint64_t> lines;
    std::map<std::string, Function> functions;
  };
  using Files = std::map<std::string, File>;
  struct Counted {
    report::activity::Code code;
    std::vector<uint64_t> threads;  // for each basic block
  };

  static void tally(const Counted& counted, Files& files);
  static void read(std::string_view text, Files& files);

  Files known_;  // with no counts
  std::map<std::pair<size_t, report::activity::Id>, Counted> counted_;
  std::set<std::string> binaries_;
};

}  // namespace wg::timeline
