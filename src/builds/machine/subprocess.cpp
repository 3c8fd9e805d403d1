#include "builds/machine/subprocess.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "support/c_strings.h"
#include "support/printable.h"
#include "support/process_table.h"

namespace wg::builds {
namespace {

constexpr useconds_t kPollMicroseconds = 2000;
constexpr std::array kEndingSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

bool is_asked_to_end() {
  sigset_t pending;
  return sigpending(&pending) == 0 &&
         std::ranges::any_of(kEndingSignals, [&](int signal) { return sigismember(&pending, signal) == 1; });
}

}  // namespace

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void end_like(int wait_status) {
  std::fflush(nullptr);
  if (WIFSIGNALED(wait_status)) {
    // A core file of this process would replace the one that matters.
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(WTERMSIG(wait_status), SIG_DFL);
    raise(WTERMSIG(wait_status));
    unblock_signals();
  }
  _exit(shell_status(wait_status));
}

void become(const std::string& program, Words arguments) {
  execvp(program.c_str(), c_strings(arguments).data());
  const int cause = errno;
  write_all(STDERR_FILENO, "warpgrind: cannot run " + printable(program) + ": " + std::strerror(cause) + "\n");
  _exit(cause == ENOENT ? 127 : 126);
}

int run_in_child(FunctionRef<void()> work) {
  std::signal(SIGCHLD, SIG_DFL);
  const int pid = fork();
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    work();
    _exit(0);
  }
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

FileDescriptor catch_signals(std::initializer_list<int> signals) {
  // With SIGCHLD ignored, children would be reaped before their status is read.
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&set, signal);
  }
  sigprocmask(SIG_BLOCK, &set, nullptr);
  FileDescriptor reader(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!reader) throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  return reader;
}

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

DeferredEnd::DeferredEnd() {
  sigset_t held;
  sigemptyset(&held);
  for (const int signal : kEndingSignals) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&held, signal);
  }
  sigprocmask(SIG_BLOCK, &held, &before_);
}

DeferredEnd::~DeferredEnd() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

bool signal_descendants(int signal) {
  const std::vector<ProcessEntry> processes = descendants_of(getpid());
  for (const ProcessEntry& process : processes) kill(process.pid, signal);
  return !processes.empty();
}

void end_descendants(double grace) {
  const double deadline = seconds_now() + grace;
  if (grace > 0 && signal_descendants(SIGTERM)) {
    signal_descendants(SIGCONT);
    while (signal_descendants(0) && seconds_now() < deadline) usleep(10 * kPollMicroseconds);
  }
  // One that is stuck in the kernel cannot be killed, and must not hold us for ever.
  while (signal_descendants(SIGKILL) && seconds_now() < deadline + 10) usleep(kPollMicroseconds);
}

Question::Question(const Words& command, const Words& settings, const std::string& folder) {
  start([&] {
    Words kept = settings;
    for (std::string& setting : kept) putenv(setting.data());
    if (!folder.empty() && chdir(folder.c_str()) != 0) _exit(126);
    become(command.front(), command);
  });
}

Question::Question(FunctionRef<void()> work) { start(work); }

void Question::start(FunctionRef<void()> work) {
  // A file, unlike a pipe, never makes the child wait while another is being heard.
  output_ = FileDescriptor(memfd_create("answer", MFD_CLOEXEC));
  std::fflush(nullptr);
  pid_ = output_ ? fork() : -1;
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (pid_ > 0) return;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  unblock_signals();
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output_.get(), STDOUT_FILENO);
  dup2(output_.get(), STDERR_FILENO);
  work();
  std::fflush(stdout);
  _exit(0);
}

Question::~Question() {
  if (pid_ > 0) answer(0);
}

Answer Question::answer(double timeout) {
  constexpr off_t kMostOutput = 4 * kMiB;
  Answer answer;
  int status = 0;
  while (waitpid(pid_, &status, WNOHANG) == 0) {
    if (is_asked_to_end()) timeout = std::min(timeout, seconds_now() - started_);
    // A child that is stuck in a driver call survives SIGKILL.
    if (answer.timed_out && seconds_now() > started_ + timeout + 2) break;
    if (seconds_now() > started_ + timeout ||
        (std::isfinite(timeout) && lseek(output_.get(), 0, SEEK_CUR) > kMostOutput)) {
      answer.timed_out = true;
      kill(-pid_, SIGKILL);
      kill(pid_, SIGKILL);
    }
    usleep(kPollMicroseconds);
  }
  pid_ = -1;
  answer.status = shell_status(status);
  answer.output.resize(static_cast<size_t>(std::clamp<off_t>(lseek(output_.get(), 0, SEEK_END), 0, kMostOutput)));
  if (pread(output_.get(), answer.output.data(), answer.output.size(), 0) < 0) answer.output.clear();
  return answer;
}

}  // namespace wg::builds
