#include "engine/ir/kernel.h"

#include <set>
#include <utility>

#include "engine/ir/program.h"

namespace wg::engine {

Kernel::Kernel(KernelInfo info, std::unique_ptr<Program> program)
    : info_(std::move(info)), program_(std::move(program)) {}

Kernel::~Kernel() = default;

std::vector<std::string> Kernel::source_files() const {
  std::set<std::string_view> files;
  for (const Function& function : program_->functions) {
    std::vector<bool> seen(function.source->strings.size());
    for (const SourceMap::Place& place : function.source->places) {
      if (!seen[place.file]) files.insert(function.source->strings[place.file]);
      seen[place.file] = true;
    }
  }
  files.erase("");
  return {files.begin(), files.end()};
}

}  // namespace wg::engine
