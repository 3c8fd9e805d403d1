// The source lines of a function, for line coverage.
#pragma once

#include <cstdint>
#include <vector>

#include "ptx/unit.h"
#include "report/activity.h"

namespace wg::ptx {

/// A run of statements that a thread passes whole.
struct BlockStart {
  uint32_t statement = 0;
  /// A branch from another line leads to it.
  bool is_join = false;
};

struct LineTable {
  std::vector<uint32_t> starts;  // the first statement of each of `code.blocks`
  report::activity::Code code;
};

/// `starts` are in ascending order, and a block starts at statement 0 whether they say so or not. Blocks with no source
/// line are left out, but for the first.
LineTable make_line_table(const Unit& unit, const Function& function, const Body& body,
                          const std::vector<BlockStart>& starts);

/// The lines of each function in a PTX file, as one block. Throws InputError, or Unsupported for 32-bit PTX.
std::vector<report::activity::Code> code_in(std::string text);

}  // namespace wg::ptx
