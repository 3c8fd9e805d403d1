#include "cli/own_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#include <csignal>
#include <cstdlib>

#include "support/file_descriptor.h"

namespace wg::cli {
namespace {

// Linux's default. libdw alone needs over 128 KiB for a line table.
constexpr size_t kStackBytes = 8 << 20, kGuardBytes = 1 << 20;

/// A descriptor that is only a path refuses reads and writes, just as a closed one does.
void reserve_standard_streams() {
  FileDescriptor lowest;
  while ((lowest = FileDescriptor(open("/", O_PATH | O_CLOEXEC))) && lowest.get() <= STDERR_FILENO) lowest.release();
}

/// Unlike SIG_IGN, a handler does not outlast exec.
void survive_size_limit() {
  if (std::signal(SIGXFSZ, [](int) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
}

int call_on_deep_stack(FunctionRef<int()> main) {
  rlimit limit{};
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= kStackBytes) return main();
  void* stack =
      mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return main();
  mprotect(stack, kGuardBytes, PROT_NONE);

  static const FunctionRef<int()> body = main;
  ucontext_t callee{};
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack, .ss_size = kGuardBytes + kStackBytes};
  // Returning would restore the signal mask, and let in signals that were held back for good.
  makecontext(&callee, [] { std::exit(body()); }, 0);
  setcontext(&callee);
  return main();
}

}  // namespace

int run_guarded(FunctionRef<int()> main) {
  reserve_standard_streams();
  survive_size_limit();
  return call_on_deep_stack(main);
}

bool write_shared(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(fd, text.data(), text.size());
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
    if (written >= 0 || errno == EINTR) continue;
    if (errno != EAGAIN) return false;
    pollfd room{fd, POLLOUT, 0};
    poll(&room, 1, -1);
  }
  return true;
}

}  // namespace wg::cli
