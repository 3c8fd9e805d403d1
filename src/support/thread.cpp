#include "support/thread.h"

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <memory>

#include <sys/syscall.h>
#include <unistd.h>
#include "support/error.h"
#include "support/resource_limits.h"

namespace wg {
namespace {

constexpr size_t kSmallestStack = 8 << 20, kLargestStack = 64 << 20;

struct Start {
  const char* name;
  std::function<void()> body;
};

void* run(void* argument) {
  const std::unique_ptr<Start> start(static_cast<Start*>(argument));
  pthread_setname_np(pthread_self(), start->name);
  std::fesetenv(FE_DFL_ENV);
  start->body();
  return nullptr;
}

}  // namespace

pthread_t start_thread(const char* name, std::function<void()> body) {
  auto start = std::make_unique<Start>(Start{name, std::move(body)});
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  size_t stack = 0;
  pthread_attr_getstacksize(&attributes, &stack);
  pthread_attr_setstacksize(&attributes, std::clamp(stack, kSmallestStack, kLargestStack));

  sigset_t blocked, before;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGTRAP, SIGILL, SIGFPE, SIGABRT, SIGPROF}) sigdelset(&blocked, own);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, run, start.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) throw Unsupported("warpgrind cannot start a thread: " + error_text(error));
  start.release();  // NOLINT(bugprone-unused-return-value): the thread has it
  return thread;
}

pid_t system_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace wg
