#include "builds/wrap/attempt.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <system_error>

#include "builds/machine/pipe.h"
#include "builds/machine/subprocess.h"

namespace wg::builds {
namespace {

/// Only a tool's own messages count, and not the source lines that it quotes, which it indents.
bool says(std::string_view diagnostics, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(split_any(diagnostics, "\n"), [&](const std::string& line) {
    return !line.starts_with(' ') &&
           std::ranges::any_of(phrases, [&](auto phrase) { return has_text(line + "\n", phrase); });
  });
}

int start(FunctionRef<void()> compile, const Pipe& out, const Pipe& err) {
  const int pid = fork();
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "cannot start the compiler");
  if (pid > 0) return pid;
  unblock_signals();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // If memory runs out all the same, the kernel should pick a compiler, which is retried, and not the build tool.
  write_all(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC), "1000");
  dup2(out.writer.get(), STDOUT_FILENO);
  dup2(err.writer.get(), STDERR_FILENO);
  compile();
  _exit(0);
}

uint64_t microseconds(const timeval& time) { return static_cast<uint64_t>((time.tv_sec * 1'000'000) + time.tv_usec); }

}  // namespace

Outcome classify_exit(int wait_status, std::string_view diagnostics) {
  const int status = shell_status(wait_status);
  if (status == 0) return Outcome::kCompiled;
  if (status == 128 + SIGKILL ||
      says(diagnostics, {"Killed\n", "Killed signal", "error: Killed", "due to signal 9", ": out of memory",
                         "ERROR: out of memory", "virtual memory exhausted", "Memory allocation failure",
                         "instance of 'std::bad_alloc'", "Cannot allocate memory"})) {
    return Outcome::kOutOfMemory;
  }
  for (const int signal : {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE}) {
    if (status == 128 + signal) return Outcome::kCrashed;
  }
  const bool crashed = says(diagnostics, {"died due to signal", "internal compiler error", "Internal Compiler Error",
                                          "Segmentation fault", "failed due to signal", "(core dumped)"});
  return crashed ? Outcome::kCrashed : Outcome::kFailed;
}

Attempt attempt_compile(FunctionRef<void()> compile, int signals, int supervisor) {
  Pipe out, err;
  const int pid = start(compile, out, err);
  out.writer = {};
  err.writer = {};

  Attempt attempt;
  rusage usage{};
  std::optional<Outcome> stopped;
  int stop_signal = SIGTERM;
  while (!stopped && wait4(pid, &attempt.wait_status, WNOHANG, &usage) == 0) {
    std::array<pollfd, 4> watched{
        {{signals, POLLIN}, {supervisor, POLLIN}, {out.reader.get(), POLLIN}, {err.reader.get(), POLLIN}}};
    poll(watched.data(), watched.size(), -1);
    attempt.out += out.take();
    attempt.err += err.take();
    if (watched[1].revents != 0) stopped = receive_message(supervisor) ? Outcome::kYielded : Outcome::kInterrupted;
    for (signalfd_siginfo signal{}; read(signals, &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo == SIGCHLD) continue;
      stopped = Outcome::kInterrupted;
      stop_signal = static_cast<int>(signal.ssi_signo);
    }
  }
  if (stopped) {
    // After an interruption, the compiler gets a moment to remove its half-written output.
    end_descendants(stopped == Outcome::kYielded ? 0 : 1);
    wait4(pid, nullptr, 0, &usage);
    attempt.wait_status = W_EXITCODE(0, stop_signal);
  }
  for (std::string more; !(more = out.take()).empty();) attempt.out += more;
  for (std::string more; !(more = err.take()).empty();) attempt.err += more;
  attempt.outcome = stopped ? *stopped : classify_exit(attempt.wait_status, attempt.out + "\n" + attempt.err);
  // A driver that is killed leaves the tool that it started running.
  if (!stopped && WIFSIGNALED(attempt.wait_status)) end_descendants(0);
  attempt.cpu_microseconds = microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
  attempt.peak = static_cast<uint64_t>(usage.ru_maxrss) * 1024;
  return attempt;
}

}  // namespace wg::builds
