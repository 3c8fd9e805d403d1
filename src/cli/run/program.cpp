#include "cli/run/program.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "binary/elf.h"
#include "cli/command.h"
#include "support/c_strings.h"
#include "support/file_descriptor.h"
#include "support/process_table.h"
#include "support/resource_limits.h"

namespace wg::cli {
namespace {

/// Empty if the file can be run.
std::string why_not_runnable(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::strerror(errno);
  if (S_ISDIR(status.st_mode)) return "it is a folder";
  if (access(path.c_str(), X_OK) == 0) return "";
  if (path.ends_with(".cu")) return "it is source code; compile it first, with `nvcc -lineinfo -g`";
  return path.ends_with(".py") ? "it is not executable; put `python` before it" : "it is not executable";
}

[[noreturn]] void become_program(ProgramStart& start, const HeldSignals& signals, pid_t parent, int failure_pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kFailureStatus);
  if (start.input >= 0) dup2(start.input, STDIN_FILENO);
  if (start.silenced) {
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
  }
  // warpgrind has one thread, so the child may allocate.
  for (const auto& [name, value] : start.variables) setenv(name.c_str(), value.c_str(), 1);
  if (start.deaf_to_interrupt) signal(SIGINT, SIG_IGN);
  signals.restore();
  execv(start.path.c_str(), c_strings(start.arguments).data());
  write_all(failure_pipe, std::string(1, static_cast<char>(errno)));
  _exit(kFailureStatus);
}

}  // namespace

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (const std::string why = why_not_runnable(name); !why.empty())
      throw UsageError("cannot run " + name + ": " + why);
    return name;
  }
  const char* variable = std::getenv("PATH");
  // Our own folder comes last, so that `venv/bin/warpgrind pytest` works where the environment is not activated.
  const std::string own = own_executable();
  const std::string folders =
      (variable != nullptr ? variable : "/usr/bin:/bin") + (':' + own.substr(0, own.rfind('/')));
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = folders.find(':', start);
    const std::string folder = folders.substr(start, end - start);
    if (std::string path = (folder.empty() ? "." : folder) + '/' + name; why_not_runnable(path).empty()) return path;
  }
  if (access(name.c_str(), F_OK) != 0) {
    throw UsageError("`" + name + "` is neither a program on PATH nor one of the commands in `warpgrind --help`");
  }
  const std::string why = why_not_runnable(name);
  throw UsageError("cannot run " + name + ": " +
                   (why.empty() ? "it is not on PATH; did you mean ./" + name + '?' : why));
}

ProgramStart program_for(const RunSettings& settings) {
  if (!settings.recorded_sources) return {find_program(settings.command.at(0)), settings.command};
  const std::string replayer = library_folder() + "/warpgrind-replay";
  return {replayer, {replayer, settings.command.at(0)}};
}

std::optional<report::Gap> obstacle_in(const std::string& path) try {
  // A static program with no device code may be a launcher, whose children can be checked.
  const binary::Elf elf = binary::Elf::open(path);
  if (!elf.interpreter().empty() || elf.section(".nv_fatbin") == nullptr) return std::nullopt;
  return report::Gap{.message = path + " is statically linked, so no library can be loaded into it",
                     .help = "link it without -static; a static CUDA runtime alone is fine"};
} catch (const InputError&) {
  return std::nullopt;  // a script, or something for exec to refuse
}

pid_t start_program(ProgramStart start, const HeldSignals& signals) {
  const auto failure = [&](int cause) {
    const bool no_loader = cause == ENOENT && access(start.path.c_str(), F_OK) == 0;
    return std::system_error(
        cause, std::generic_category(),
        "cannot run " + (no_loader ? "the interpreter of " + start.path : start.path) + limits_behind(cause));
  };
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw failure(errno);
  const FileDescriptor reading(ends[0]);
  FileDescriptor writing(ends[1]);
  const pid_t parent = getpid(), child = fork();
  if (child < 0) throw failure(errno);
  if (child == 0) become_program(start, signals, parent, writing.get());
  writing = {};
  if (uint8_t cause = 0; read(reading.get(), &cause, 1) == 1) {
    waitpid(child, nullptr, 0);
    throw failure(cause);
  }
  return child;
}

}  // namespace wg::cli
