#include "device/queue/blocked_threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <string>

#include "support/file_descriptor.h"

namespace wg::device {
namespace {

/// /proc/PID/task/TID/syscall holds the number and arguments of the call that a thread sleeps in, or "running".
bool is_blocked(int tasks, const std::string& thread) {
  const FileDescriptor file(openat(tasks, (thread + "/syscall").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 256> text{};
  if (!file || read(file.get(), text.data(), text.size() - 1) <= 0) return false;
  std::array<unsigned long long, 5> words{};
  char* rest = text.data();
  for (auto& word : words) word = std::strtoull(rest, &rest, 0);
  const auto [number, address, command, value, timeout] = words;
  const auto action = static_cast<int>(command) & FUTEX_CMD_MASK;
  return number == SYS_futex && (action == FUTEX_WAIT || action == FUTEX_WAIT_BITSET) && timeout == 0;
}

}  // namespace

bool other_threads_are_blocked() {
  const std::unique_ptr<DIR, int (*)(DIR*)> tasks(opendir("/proc/self/task"), closedir);
  if (!tasks) return false;
  const std::string self = std::to_string(gettid());
  while (const dirent* entry = readdir(tasks.get())) {  // NOLINT(concurrency-mt-unsafe): the stream is our own
    if (entry->d_name[0] == '.' || entry->d_name == self) continue;
    if (!is_blocked(dirfd(tasks.get()), entry->d_name)) return false;
  }
  return true;
}

}  // namespace wg::device
