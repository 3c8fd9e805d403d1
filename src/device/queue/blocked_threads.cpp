#include "device/queue/blocked_threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string>

#include "support/file_descriptor.h"
#include "support/function_ref.h"
#include "support/thread.h"

namespace wg::device {
namespace {

/// The first line of a file in /proc/self/task. Empty if the thread has ended.
std::string task_line(int tasks, const std::string& path) {
  const FileDescriptor file(openat(tasks, path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 256> text{};
  if (!file || read(file.get(), text.data(), text.size() - 1) <= 0) return {};
  const std::string_view all(text.data());
  return std::string(all.substr(0, all.find('\n')));
}

enum class ThreadState : uint8_t { kBusy, kSleeping, kBlockedForGood, kOther };

/// /proc/PID/task/TID/syscall holds the number and arguments of the call that a thread sleeps in, or "running".
ThreadState state_of_thread(int tasks, const std::string& thread) {
  std::string text = task_line(tasks, thread + "/syscall");
  if (text.empty()) return ThreadState::kOther;
  if (text == "running" || text.starts_with("-1")) return ThreadState::kBusy;
  std::array<unsigned long long, 5> words{};
  char* rest = text.data();
  for (auto& word : words) word = std::strtoull(rest, &rest, 0);
  const auto [number, address, command, value, timeout] = words;
  if (number == SYS_nanosleep || number == SYS_clock_nanosleep) return ThreadState::kSleeping;
  const auto action = static_cast<int>(command) & FUTEX_CMD_MASK;
  const bool waits = number == SYS_futex && (action == FUTEX_WAIT || action == FUTEX_WAIT_BITSET);
  return waits && timeout == 0 ? ThreadState::kBlockedForGood : ThreadState::kOther;
}

/// Whether `holds` for every thread but the calling one. It gets the folder of tasks, and a thread's name in it.
bool all_other_threads(FunctionRef<bool(int, const std::string&)> holds) {
  const std::unique_ptr<DIR, int (*)(DIR*)> tasks(opendir("/proc/self/task"), closedir);
  if (!tasks) return false;
  const std::string self = std::to_string(system_thread_id());
  while (const dirent* entry = readdir(tasks.get())) {  // NOLINT(concurrency-mt-unsafe): the stream is our own
    if (entry->d_name[0] == '.' || entry->d_name == self) continue;
    if (!holds(dirfd(tasks.get()), entry->d_name)) return false;
  }
  return true;
}

}  // namespace

bool other_threads_are_blocked() {
  return all_other_threads([](int tasks, const std::string& thread) {
    return state_of_thread(tasks, thread) == ThreadState::kBlockedForGood;
  });
}

ProgramThreads program_threads(std::span<const pid_t> left_out) {
  ProgramThreads threads;
  all_other_threads([&](int tasks, const std::string& thread) {
    if (std::ranges::count(left_out, std::stoi(thread)) != 0) return true;
    const std::string name = task_line(tasks, thread + "/comm");
    if (name == kExecutorThreadName || name == kCallbackThreadName) return true;
    const ThreadState state = state_of_thread(tasks, thread);
    ++threads.count;
    threads.busy += static_cast<int>(state == ThreadState::kBusy);
    threads.sleeping += static_cast<int>(state == ThreadState::kSleeping);
    return true;
  });
  return threads;
}

}  // namespace wg::device
