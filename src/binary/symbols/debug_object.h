#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "report/finding.h"

namespace wg::binary {

/// The symbols and DWARF of one executable or library. One that cannot be read simply knows nothing.
class DebugObject {
 public:
  explicit DebugObject(std::string path);

  /// The frames at one address, innermost first; never empty.
  const report::Stack& frames_at(uint64_t offset);

  /// The function that has code at this line, or an empty string. `file` may be only the end of the path.
  std::string function_at(const std::string& file, int line);

  bool has_device_code() const { return has_device_code_; }

 private:
  report::Stack look_up(uint64_t offset);
  const std::vector<Dwarf_Die>& functions_of(Dwarf_Die& unit);

  std::string path_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
  Dwfl_Module* module_ = nullptr;
  bool has_device_code_ = false;
  std::map<uint64_t, report::Stack> known_;
  std::map<Dwarf_Off, std::vector<Dwarf_Die>> functions_;
};

}  // namespace wg::binary
