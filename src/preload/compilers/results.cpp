#include "preload/compilers/results.h"

#include <array>

#include "binary/host_stack.h"
#include "support/stable_hash.h"

namespace wg::preload::compilers {
namespace {

constinit std::mutex sources_mutex;

std::map<uint64_t, std::vector<device::NamedSource>>& sources_by_hash() {
  static std::map<uint64_t, std::vector<device::NamedSource>> sources;
  return sources;
}

}  // namespace

bool is_for_closed_library() { return binary::HostStack::capture().framework().spreads_calls; }

std::vector<const char*> with_line_info(std::span<const char* const> options) {
  constexpr std::array<std::string_view, 5> kEnough = {"-lineinfo", "--generate-line-info", "-G", "--device-debug",
                                                       "-g"};
  std::vector<const char*> all(options.begin(), options.end());
  const auto is_enough = [&](const char* option) {
    return option != nullptr && std::ranges::count(kEnough, option) != 0;
  };
  if (std::ranges::none_of(all, is_enough)) all.push_back("-lineinfo");
  return all;
}

void remember_sources(std::string_view lto_ir, const std::vector<device::NamedSource>& sources) {
  const std::scoped_lock lock(sources_mutex);
  sources_by_hash()[stable_hash(lto_ir)] = sources;
}

std::vector<device::NamedSource> remembered_sources(std::string_view lto_ir) {
  const std::scoped_lock lock(sources_mutex);
  const auto found = sources_by_hash().find(stable_hash(lto_ir));
  return found != sources_by_hash().end() ? found->second : std::vector<device::NamedSource>();
}

}  // namespace wg::preload::compilers
