#include "builds/machine/cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "builds/machine/files.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/text_file.h"
#include "support/user_folders.h"

namespace wg::builds {
namespace {

/// Code is loaded from the folder, so nobody else may be able to write to it.
bool make_private_folder(const std::string& folder) {
  make_folders(folder);
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && access(folder.c_str(), W_OK) == 0;
}

}  // namespace

Words read_cached_lines(std::string_view name) { return split_any(file_text(cache_path(name)), "\n"); }

bool add_cached_lines(std::string_view name, std::string_view lines) try {
  constexpr size_t kMostBytes = kMiB;
  const std::string path = cache_path(name);
  if (path.empty()) return false;
  make_folders(folder_of(path));
  update_text_file(path, [&](std::string_view old) {
    if (old.size() > kMostBytes) old.remove_prefix(old.find('\n', old.size() / 2) + 1);
    return std::string(old.substr(0, old.rfind('\n') + 1)).append(lines);
  });
  return true;
} catch (const InputError&) {
  return false;  // a read-only home folder must not fail a build
}

FileCache::FileCache(std::string_view name, uint64_t most_bytes) : folder_(cache_path(name)), most_bytes_(most_bytes) {
  if (!folder_.empty() && make_private_folder(folder_)) return;
  folder_ = temporary_root().append("/warpgrind-").append(name) + "-" + std::to_string(geteuid());
  if (!make_private_folder(folder_))
    throw InputError("neither the cache folder nor " + printable(folder_) + " can be written; set XDG_CACHE_HOME");
}

std::string FileCache::get(const std::string& entry, FunctionRef<std::string()> make) const {
  std::string path = path_of(entry);
  // An entry's date is that of its last use.
  const auto use = [&] { return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; };
  if (use()) return path;
  const FileDescriptor lock = wait_for_lock(path + ".lock");
  if (use()) return path;
  write_text_file(path, make());
  unlink((path + ".lock").c_str());
  evict_least_recently_used();
  return path;
}

void FileCache::evict_least_recently_used() const {
  // A run that is still going may be about to read these.
  const int64_t recent = file_time_now() - (int64_t{3600} * kNanosecondsPerSecond);
  std::vector<std::pair<FileStatus, std::string>> entries;
  for (std::string& path : paths_matching(folder_, "*")) {
    if (const std::optional<FileStatus> status = status_of(path)) entries.emplace_back(*status, std::move(path));
  }
  std::ranges::sort(entries, std::greater{}, [](const auto& entry) { return entry.first.modified; });
  uint64_t bytes = 0;
  for (const auto& [status, path] : entries) {
    bytes += status.size;
    if (bytes > most_bytes_ && status.modified < recent) unlink(path.c_str());
  }
}

}  // namespace wg::builds
