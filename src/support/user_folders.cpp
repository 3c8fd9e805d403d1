#include "support/user_folders.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>

namespace wg {
namespace {

/// The XDG specification says to ignore a relative path in `variable`.
std::string user_path(const char* variable, std::string_view below_home, std::string_view name) {
  const char *chosen = std::getenv(variable), *home = std::getenv("HOME");
  if (chosen != nullptr && *chosen == '/') return fmt::format("{}/warpgrind/{}", chosen, name);
  return home != nullptr && *home == '/' ? fmt::format("{}/{}/warpgrind/{}", home, below_home, name) : "";
}

}  // namespace

std::string cache_path(std::string_view name) { return user_path("XDG_CACHE_HOME", ".cache", name); }

std::string state_path(std::string_view name) { return user_path("XDG_STATE_HOME", ".local/state", name); }

void make_folders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  }
}

}  // namespace wg
