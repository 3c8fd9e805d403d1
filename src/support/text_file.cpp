#include "support/text_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/resource_limits.h"
#include "support/text_decoding.h"

namespace wg {
namespace {

constexpr size_t kMostBytes = size_t{64} << 20;
constexpr mode_t kNewFileMode = 0666;

[[noreturn]] void fail(const char* action, const std::string& path) {
  const int cause = errno;
  throw InputError(std::string("cannot ") + action + ' ' + path + ": " + error_text(cause));
}

std::string read_text(int fd, const std::string& path) {
  std::string bytes;
  std::array<char, 16384> chunk{};
  for (ssize_t got = 0; (got = read(fd, chunk.data(), chunk.size())) != 0;) {
    if (got < 0 && errno != EINTR) fail("read", path);
    if (got > 0) bytes.append(chunk.data(), got);
    if (bytes.size() > kMostBytes) throw InputError("cannot read " + path + ": it is larger than 64 MiB");
  }
  std::string text;
  text.reserve(bytes.size());
  std::string_view unread = bytes;
  char previous = 0;
  decode_text([&] { return std::exchange(unread, {}); },
              [&](std::string_view piece) {
                for (const char c : piece) {
                  if (std::exchange(previous, c) != '\r' || c != '\n') text += c == '\r' ? '\n' : c;
                }
              });
  return text;
}

/// A name beside `target` that no other writer has, and that fits however long the target's own is.
std::string draft_name(const std::string& target) {
  uint64_t chance = 0;
  if (getrandom(&chance, sizeof chance, 0) < 0) chance = getpid();
  return fmt::format("{}.warpgrind-{:016x}", target.substr(0, target.rfind('/') + 1), chance);
}

/// Writes the file `draft`, which is to replace `target`. Where the file system can, it has no name until it is whole,
/// so that being killed leaves nothing behind. On failure, errno has the cause.
bool write_draft(const std::string& draft, const std::string& target, std::string_view text) {
  struct stat old{};
  const bool replaces = stat(target.c_str(), &old) == 0;
  const mode_t mode = replaces ? S_IRUSR | S_IWUSR : kNewFileMode;
  const auto fill = [&](const FileDescriptor& file) {
    if (replaces) fchmod(file.get(), old.st_mode);
    return write_all(file.get(), text);
  };
  const std::string folder = draft.substr(0, draft.rfind('/') + 1) + '.';
  if (const FileDescriptor nameless(open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode)); nameless) {
    if (!fill(nameless)) return false;
    const std::string handle = fmt::format("/proc/thread-self/fd/{}", nameless.get());
    if (linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
  }
  FileDescriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  // A network file system tells of a full disk only when the file is closed.
  return file && fill(file) && close(file.release()) == 0;
}

}  // namespace

bool is_stream(const std::string& path) {
  struct stat status{};
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/") ||
         (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

std::string read_text_file(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail("read", path);
  return read_text(file.get(), path);
}

void write_text_file(const std::string& path, std::string_view text) {
  const SizeLimitAsError guard;
  if (is_stream(path)) {
    const FileDescriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!stream || !write_all(stream.get(), text)) fail("write", path);
    return;
  }
  std::array<char, PATH_MAX> resolved{};
  const std::string target = realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
  const std::string draft = draft_name(target);
  if (write_draft(draft, target, text) && std::rename(draft.c_str(), target.c_str()) == 0) return;
  const int cause = errno;
  unlink(draft.c_str());
  errno = cause;
  fail("write", path);
}

FileDescriptor lock_text_file(const std::string& path) {
  while (true) {
    FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kNewFileMode));
    struct stat locked{}, current{};
    if (!file || flock(file.get(), LOCK_EX) != 0 || fstat(file.get(), &locked) != 0) fail("update", path);
    // Whoever held the lock before has replaced the file, so the lock may be on one that no longer has the name.
    if (stat(path.c_str(), &current) == 0 && current.st_ino == locked.st_ino) return file;
  }
}

void update_text_file(const std::string& path, const std::function<std::string(std::string_view)>& change) {
  if (is_stream(path)) return write_text_file(path, change(""));
  const FileDescriptor file = lock_text_file(path);
  write_text_file(path, change(read_text(file.get(), path)));
}

}  // namespace wg
