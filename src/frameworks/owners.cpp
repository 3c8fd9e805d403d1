#include "frameworks/owners.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "support/soname.h"

namespace wg::frameworks {
namespace {

/// What follows the last folder of this name, which is given between slashes. Empty if there is none.
std::string_view below(std::string_view path, std::string_view folder) {
  const size_t at = path.rfind(folder);
  return at == std::string_view::npos ? "" : path.substr(at + folder.size());
}

bool is_below(std::string_view relative_path, std::string_view folder) {
  return relative_path.starts_with(folder) && relative_path.substr(folder.size()).starts_with('/');
}

bool owns_header(const Framework& framework, std::string_view path) {
  const std::string_view header = below(path, "/include/");
  const std::string_view root = path.substr(0, path.size() - header.size());
  const auto holds_header = [&](std::string_view folder) { return is_below(header, folder); };
  const auto exists = [&](std::string_view folder) {
    return access(fmt::format("{}{}/", root, folder).c_str(), F_OK) == 0;
  };
  return std::ranges::any_of(framework.header_folders, holds_header) &&
         std::ranges::all_of(framework.header_folders, exists);
}

/// Whether `pip install --target` has filled the folder, or the package was installed there from its own sources.
bool has_installed(const std::string& folder, std::string_view package) {
  std::error_code error;
  const std::string own_record = fmt::format("{}.egg-info", package.substr(0, package.find('/')));
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().extension() == ".dist-info" || entry->path().filename() == own_record) return true;
  }
  return false;
}

}  // namespace

bool is_in_package(std::string_view path, std::string_view package) {
  for (const std::string_view usual : {"/site-packages/", "/dist-packages/"}) {
    if (const std::string_view inside = below(path, usual); !inside.empty()) return is_below(inside, package);
  }
  for (size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/', slash + 1)) {
    if (is_below(path.substr(slash + 1), package) && has_installed(std::string(path.substr(0, slash + 1)), package))
      return true;
  }
  return false;
}

const Framework& owner_of(std::string_view path) {
  // A package comes first, since it may bundle another's library.
  for (const Framework& framework : table()) {
    const auto holds = [&](std::string_view package) { return is_in_package(path, package); };
    if (std::ranges::any_of(framework.packages, holds)) return framework;
  }
  const std::string_view library = library_name(path);
  for (const Framework& framework : table()) {
    if (std::ranges::count(framework.libraries, library) != 0 || owns_header(framework, path)) return framework;
  }
  return kUser;
}

std::string_view help_for_prebuilt(std::string_view path) {
  if (const std::string_view own = owner_of(path).no_ptx_help; !own.empty()) return own;
  if (below(path, "/site-packages/").empty() && below(path, "/dist-packages/").empty()) return {};
  return "install its package from source under `warpgrind build --ptx`, or run with `--on gpu`";
}

bool is_framework_name(std::string_view name) {
  return std::ranges::any_of(table(), [&](const Framework& framework) {
    return std::ranges::any_of(framework.namespaces, [&](std::string_view scope) { return name.starts_with(scope); });
  });
}

}  // namespace wg::frameworks
