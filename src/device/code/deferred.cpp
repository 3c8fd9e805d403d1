#include "device/code/deferred.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "device/code/tool.h"
#include "report/activity.h"
#include "report/channel.h"
#include "support/file_descriptor.h"

namespace wg::device {
namespace {

// A compile that takes longer than this is worth a word on why the program stands still.
constexpr int kQuietMilliseconds = 10'000;

/// A library that was opened by a relative path keeps that name, though the program may have changed its folder since.
std::string path_from_root(const std::string& binary) {
  void* library = binary.starts_with('/') ? nullptr : dlopen(binary.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return binary;
  std::array<char, PATH_MAX> folder{};
  const bool known = dlinfo(library, RTLD_DI_ORIGIN, folder.data()) == 0;
  dlclose(library);
  return known ? folder.data() + ("/" + binary.substr(binary.rfind('/') + 1)) : binary;
}

std::string completer_path() {
  Dl_info library{};
  const std::string path = dladdr(&kQuietMilliseconds, &library) != 0 ? library.dli_fname : "";
  return path.substr(0, path.rfind('/') + 1) + "warpgrind-deferred";
}

/// The program may reap children that are not its own, so the answer is all in the output and none in the exit status.
std::vector<std::string> read_fields(int input) {
  pollfd waiting{input, POLLIN};
  if (poll(&waiting, 1, kQuietMilliseconds) == 0)
    report::process_sink().note(
        "this run waits for code that `build --ptx-only` left uncompiled; later runs reuse the result");
  std::string text;
  std::array<char, 16384> piece{};
  for (ssize_t got = 0; (got = read(input, piece.data(), piece.size())) > 0 || (got < 0 && errno == EINTR);) {
    if (got > 0) text.append(piece.data(), static_cast<size_t>(got));
  }
  std::vector<std::string> fields;
  for (size_t at = 0, end = 0; (end = text.find('\0', at)) != std::string::npos; at = end + 1)
    fields.push_back(text.substr(at, end - at));
  return fields;
}

/// builds/hook/deferred_main.cpp has the questions and their answers.
DeferredAnswer ask_completer(const std::string& binary, std::string_view id, const char* what,
                             const std::string& detail) {
  using Kind = DeferredAnswer::Kind;
  if (report::activity::wanted().coverage)
    report::process_sink().note(
        "the coverage leaves out files that `build --ptx-only` left uncompiled and no run needed; build with --eager");
  const std::string program = completer_path();
  std::array<int, 2> ends{-1, -1};
  int failure = pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno;
  const FileDescriptor input(ends[0]);
  pid_t pid = 0;
  if (const FileDescriptor output(ends[1]); failure == 0)
    failure = start_tool({program, binary, std::string(id), what, detail}, output.get(), pid);
  if (failure != 0) return {.gap = {.message = "cannot start " + program + ": " + std::strerror(failure)}};
  std::vector<std::string> fields = read_fields(input.get());
  waitpid(pid, nullptr, 0);

  if (fields.size() == 2) return {fields[0] == "kernel" ? Kind::kKernel : Kind::kFile, std::move(fields[1])};
  if (fields.size() == 3) return {Kind::kLibrary, fields[1], fields[2]};
  if (fields.size() != 5)
    return {.gap = {.message = "the compile of the code that the build of " + binary + " put off was cut short"}};
  DeferredAnswer answer{.gap = {.message = fields[1], .help = fields[2]}};
  const auto line = static_cast<int>(std::strtol(fields[4].c_str(), nullptr, 10));
  if (line > 0) answer.gap.stack.push_back({.file = fields[3], .line = line});
  return answer;
}

}  // namespace

DeferredAnswer deferred_ptx(const std::string& binary, std::string_view id, const std::string& kernel) {
  // Coverage must know of the kernels that never ran.
  const bool whole_file = kernel.empty() || report::activity::wanted().coverage;
  return ask_completer(path_from_root(binary), id, whole_file ? "file" : "kernel", kernel);
}

DeferredAnswer deferred_library(const std::string& binary, std::string_view id, bool is_executable) {
  const std::string path = path_from_root(binary);
  return ask_completer(path, id, "library", is_executable ? "" : path);
}

}  // namespace wg::device
