#include "builds/build/options.h"

#include <fnmatch.h>

#include <algorithm>

#include "builds/machine/files.h"

namespace wg::builds {

Flavor BuildOptions::flavor_for(const std::string& source) const {
  const auto matches = [&](const std::string& given) {
    std::string pattern = given.starts_with("./") || given.starts_with("../") ? full_path(given) : given;
    if (!source.starts_with('/')) pattern = std::string(base_name(pattern));
    return fnmatch(pattern.c_str(), source.c_str(), 0) == 0 ||
           fnmatch(("*/" + pattern).c_str(), source.c_str(), 0) == 0;
  };
  return only.empty() || std::ranges::any_of(only, matches) ? flavor : Flavor::kPlain;
}

std::string BuildOptions::variant() const {
  Words parts;
  if (gpu != default_gpu()) parts.push_back("sm_" + std::to_string(gpu));
  if (eager) parts.emplace_back("eager");
  return joined(parts, ",");
}

}  // namespace wg::builds
