// Files and paths. Looking at what is missing or unreadable gives an empty answer, never an exception.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "builds/machine/words.h"
#include "support/file_descriptor.h"
#include "support/function_ref.h"

namespace wg::builds {

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

struct FileStatus {
  bool is_file = false, is_folder = false, is_executable = false;
  uint64_t size = 0;
  int64_t modified = 0, changed = 0;  // mtime and ctime, in nanoseconds since 1970
};

/// Follows symbolic links.
std::optional<FileStatus> status_of(const std::string& path);
std::optional<FileStatus> status_of(int descriptor);
bool is_file(const std::string& path);
bool is_folder(const std::string& path);
/// Now, on the scale of FileStatus.
int64_t file_time_now();

/// The contents of a regular file; empty if it cannot be read.
std::string file_text(const std::string& path);
/// The paths that match a shell pattern below `folder`, which is taken literally. Sorted.
Words paths_matching(const std::string& folder, std::string_view pattern);

/// Writes a file in place, which is quicker than write_text_file where nobody else is reading it. Throws InputError.
void write_new_file(const std::string& path, std::string_view contents);
/// Waits until no other process holds the lock on this file, which is made if need be. Throws InputError.
FileDescriptor wait_for_lock(const std::string& path);

/// Calls `visit` for the files below `folder`, the nearest first, and `enter` to ask of each folder whether it is
/// wanted. Links, Python environments and version control's folders are skipped. Returns false if it stopped at `most`
/// entries.
bool walk_project(const std::string& folder, size_t most, FunctionRef<bool(const std::string&)> enter,
                  FunctionRef<void(const std::string&)> visit);

std::string_view base_name(std::string_view path);
/// The base name without its last extension.
std::string_view stem_of(std::string_view path);
/// ".cu", or empty.
std::string_view extension_of(std::string_view path);
std::string folder_of(std::string_view path);
std::string working_folder();
/// `path` from the root, taking a relative one from `folder`. Links are resolved if the file exists.
std::string full_path(const std::string& path, const std::string& folder = working_folder());
/// `path` relative to the working folder if it lies below, and safe to print.
std::string short_path(const std::string& path);

/// An environment variable; empty if it is not set.
std::string variable(const char* name);
/// Every executable of this name on PATH, in order. A name with a slash is only checked.
Words find_programs(const std::string& name);
/// TMPDIR, or /tmp.
std::string temporary_root();

/// A new private folder, removed with all that it holds.
class ScratchFolder {
 public:
  /// In TMPDIR, where it also removes those whose owners were killed. Both throw InputError if it cannot be made.
  ScratchFolder();
  explicit ScratchFolder(const std::string& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  FileDescriptor claim_;
};

}  // namespace wg::builds
