#include "builds/machine/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <deque>
#include <memory>

#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

int64_t nanoseconds(const timespec& time) { return (time.tv_sec * kNanosecondsPerSecond) + time.tv_nsec; }

std::string without_dots(std::string_view path) {
  Words parts;
  for (std::string& part : split_any(path, "/")) {
    if (part == ".." && !parts.empty()) parts.pop_back();
    if (part != "." && part != "..") parts.push_back(std::move(part));
  }
  return "/" + joined(parts, "/");
}

FileStatus status_from(const struct stat& found) {
  return FileStatus{.is_file = S_ISREG(found.st_mode),
                    .is_folder = S_ISDIR(found.st_mode),
                    .is_executable = (found.st_mode & 0111) != 0,
                    .size = static_cast<uint64_t>(found.st_size),
                    .modified = nanoseconds(found.st_mtim),
                    .changed = nanoseconds(found.st_ctim)};
}

/// A scratch folder's owner keeps this file in it locked.
constexpr const char* kClaim = "/.warpgrind-scratch";

void remove_tree(const std::string& folder) {
  const auto remove_one = [](const char* path, const struct stat* /*status*/, int /*kind*/, FTW* /*place*/) {
    std::remove(path);
    return 0;
  };
  nftw(folder.c_str(), remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/// The file gets its name only once it is locked, or the folder would look abandoned for a moment.
FileDescriptor claim(const std::string& folder) {
  const std::string path = folder + kClaim, draft = path + "-new";
  FileDescriptor file(open(draft.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (file && flock(file.get(), LOCK_EX | LOCK_NB) == 0) std::rename(draft.c_str(), path.c_str());
  return file;
}

bool is_abandoned(const std::string& folder) {
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) return false;
  const FileDescriptor file(open((folder + kClaim).c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  return file && flock(file.get(), LOCK_EX | LOCK_NB) == 0;
}

bool is_foreign(const std::string& folder) {
  return is_one_of(base_name(folder), {"site-packages", "node_modules", ".git"}) || is_file(folder + "/pyvenv.cfg") ||
         is_folder(folder + "/conda-meta");
}

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat found{};
  return stat(path.c_str(), &found) == 0 ? std::optional(status_from(found)) : std::nullopt;
}

std::optional<FileStatus> status_of(int descriptor) {
  struct stat found{};
  return fstat(descriptor, &found) == 0 ? std::optional(status_from(found)) : std::nullopt;
}

bool is_file(const std::string& path) { return status_of(path).value_or(FileStatus{}).is_file; }
bool is_folder(const std::string& path) { return status_of(path).value_or(FileStatus{}).is_folder; }

int64_t file_time_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return nanoseconds(now);
}

std::string file_text(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat found{};
  if (!file || fstat(file.get(), &found) != 0 || !S_ISREG(found.st_mode)) return {};
  // The files of /proc report no size.
  std::string text(static_cast<size_t>(found.st_size) + 4096, '\0');
  size_t filled = 0;
  for (ssize_t got = 0; (got = read(file.get(), &text[filled], text.size() - filled)) > 0;) {
    filled += static_cast<size_t>(got);
    if (filled == text.size()) text.resize(2 * filled);
  }
  text.resize(filled);
  return text;
}

Words paths_matching(const std::string& folder, std::string_view pattern) {
  std::string escaped;
  for (const char letter : folder) escaped.append(std::strchr("*?[\\", letter) != nullptr ? "\\" : "") += letter;
  glob_t found{};
  Words paths;
  if (glob(escaped.append("/").append(pattern).c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

void write_new_file(const std::string& path, std::string_view contents) {
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!file || !write_all(file.get(), contents))
    throw InputError("cannot write " + printable(path) + ": " + std::strerror(errno));
}

FileDescriptor wait_for_lock(const std::string& path) {
  FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) throw InputError("cannot write " + printable(path) + ": " + std::strerror(errno));
  // A compile that slept in flock would use no CPU time at all, and be reported as stalled.
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) usleep(5000);
  return file;
}

bool walk_project(const std::string& folder, size_t most, FunctionRef<bool(const std::string&)> enter,
                  FunctionRef<void(const std::string&)> visit) {
  for (std::deque<std::string> folders{folder}; !folders.empty(); folders.pop_front()) {
    const std::string& here = folders.front();
    if ((here != folder && is_foreign(here)) || !enter(here)) continue;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(here.c_str()), closedir);
    for (const dirent* entry = nullptr; listing && (entry = readdir(listing.get())) != nullptr;) {
      if (most-- == 0) return false;
      if (is_one_of(entry->d_name, {".", ".."}) || entry->d_type == DT_LNK) continue;
      std::string path = (here == "/" ? "" : here) + "/" + entry->d_name;
      if (entry->d_type == DT_DIR || (entry->d_type == DT_UNKNOWN && is_folder(path))) {
        folders.push_back(std::move(path));
      } else {
        visit(path);
      }
    }
  }
  return true;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view stem_of(std::string_view path) { return base_name(path).substr(0, base_name(path).rfind('.')); }

std::string_view extension_of(std::string_view path) { return base_name(path).substr(stem_of(path).size()); }

std::string folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string working_folder() {
  std::array<char, PATH_MAX> path{};
  return getcwd(path.data(), path.size()) != nullptr ? path.data() : ".";
}

std::string full_path(const std::string& path, const std::string& folder) {
  const std::string whole = path.starts_with('/') ? path : folder + "/" + path;
  std::array<char, PATH_MAX> real{};
  return realpath(whole.c_str(), real.data()) != nullptr ? real.data() : without_dots(whole);
}

std::string short_path(const std::string& path) {
  const std::string here = working_folder() + "/";
  return printable(path.starts_with(here) ? path.substr(here.size()) : path);
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Words find_programs(const std::string& name) {
  Words found;
  const auto consider = [&](const std::string& path) {
    if (is_file(path) && access(path.c_str(), X_OK) == 0) add_once(found, path);
  };
  if (has_text(name, "/")) {
    consider(name);
  } else {
    for (std::string& folder : split_any(variable("PATH"), ":")) consider(folder.append("/").append(name));
  }
  return found;
}

std::string temporary_root() {
  const std::string chosen = variable("TMPDIR");
  return chosen.empty() ? "/tmp" : full_path(chosen);
}

ScratchFolder::ScratchFolder(const std::string& parent) : path_(parent + "/warpgrind-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw InputError("cannot make a folder in " + printable(parent) + ": " + std::strerror(errno));
  }
}

ScratchFolder::ScratchFolder() : ScratchFolder(temporary_root()) {
  for (const std::string& other : paths_matching(folder_of(path_), "warpgrind-??????")) {
    if (is_abandoned(other)) remove_tree(other);
  }
  claim_ = claim(path_);
}

ScratchFolder::~ScratchFolder() {
  claim_ = {};  // a network file system cannot remove a file that is open
  remove_tree(path_);
}

}  // namespace wg::builds
