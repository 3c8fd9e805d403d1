#include "device/host/host_guard.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "device/model/run.h"
#include "support/file_descriptor.h"

namespace wg::device {

void note_end_of_guarding(const char* call) {
  run_sink().note(fmt::format(
      "the program calls `{}`, which would fail on protected pages, so the host's own accesses to pinned and "
      "managed memory are no longer checked",
      call));
}

bool is_traced() {
  const FileDescriptor file(::open("/proc/self/status", O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> text{};
  if (!file || read(file.get(), text.data(), text.size() - 1) <= 0) return false;
  constexpr const char* kField = "TracerPid:";
  const char* field = std::strstr(text.data(), kField);
  return field != nullptr && std::strtol(field + std::strlen(kField), nullptr, 10) != 0;
}

}  // namespace wg::device
