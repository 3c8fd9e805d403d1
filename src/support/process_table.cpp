#include "support/process_table.h"

#include <dirent.h>
#include <fcntl.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "support/file_descriptor.h"

namespace wg {
namespace {

/// `fields` are those of /proc/PID/stat, from the parent's id on.
long thread_count(const char* fields) {
  constexpr int kFieldsBefore = 16;
  char* rest = nullptr;
  for (int field = 0; field < kFieldsBefore; ++field, fields = rest) std::strtoull(fields, &rest, 10);
  return std::strtol(fields, nullptr, 10);
}

std::optional<ProcessEntry> running_process(int pid) {
  const FileDescriptor file(open(("/proc/" + std::to_string(pid) + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 512> buffer{};
  if (!file || read(file.get(), buffer.data(), buffer.size() - 1) <= 0) return std::nullopt;
  // "PID (NAME) STATE PARENT ...", where NAME may hold anything.
  const std::string_view line(buffer.data());
  const size_t open = line.find('('), close = line.rfind(')');
  if (close == std::string_view::npos || close + 4 >= line.size()) return std::nullopt;
  // A process whose first thread has left by pthread_exit shows as a zombie too.
  if (line[close + 2] == 'X' || (line[close + 2] == 'Z' && thread_count(&line[close + 4]) <= 1)) return std::nullopt;
  return ProcessEntry{pid, static_cast<int>(std::strtol(&line[close + 4], nullptr, 10)),
                      std::string(line.substr(open + 1, close - open - 1))};
}

}  // namespace

bool is_running(int pid) {
  errno = 0;
  return running_process(pid).has_value() || (errno == EMFILE && kill(pid, 0) == 0);
}

std::vector<ProcessEntry> descendants_of(int pid) {
  std::vector<ProcessEntry> all;
  if (DIR* folder = opendir("/proc")) {
    while (const dirent* item = readdir(folder)) {
      const auto number = static_cast<int>(std::strtol(item->d_name, nullptr, 10));
      if (auto process = number > 0 ? running_process(number) : std::nullopt) all.push_back(std::move(*process));
    }
    closedir(folder);
  }
  std::vector<ProcessEntry> found{{.pid = pid}};
  for (size_t next = 0; next < found.size() && next <= all.size(); ++next) {
    for (const ProcessEntry& process : all) {
      if (process.parent == found[next].pid) found.push_back(process);
    }
  }
  found.erase(found.begin());
  return found;
}

std::string own_executable() {
  std::array<char, PATH_MAX> path{};
  return readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path.data() : "";
}

}  // namespace wg
