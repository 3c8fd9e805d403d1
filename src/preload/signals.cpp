// Our handlers must see every fault first, whatever the program installs later (Python's faulthandler does). So the
// program's own handlers are kept here, and get what is not ours, as if the kernel had called them.
#include "preload/signals.h"

#include <pthread.h>
#include <ucontext.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "device/host/host_guard.h"
#include "device/model/process_life.h"
#include "preload/hook.h"

namespace wg::preload {
namespace {

using Action = struct sigaction;

WG_HIDDEN(sigaction, int(int, const Action*, Action*));
WG_HIDDEN(signal, sighandler_t(int, sighandler_t));
WG_HIDDEN(sigprocmask, int(int, const sigset_t*, sigset_t*));
WG_HIDDEN(pthread_sigmask, int(int, const sigset_t*, sigset_t*));

std::atomic<bool> installed = false, deliverable = false;
Action program_fault_action, program_trap_action;

bool is_ours(int number) { return installed && (number == SIGSEGV || number == SIGTRAP); }
Action& program_action(int number) { return number == SIGSEGV ? program_fault_action : program_trap_action; }

void pass_on(int number, siginfo_t* info, void* context) {
  const Action action = program_action(number);
  const bool was_sent = info->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    const Action fatal{};
    next_sigaction.get()(number, &fatal, nullptr);
    if (was_sent || number == SIGTRAP) raise(number);  // a fault comes again by itself
    return;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) program_action(number) = {};
  sigset_t mask = action.sa_mask;
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, number);
  sigorset(&mask, &mask, &static_cast<ucontext_t*>(context)->uc_sigmask);
  next_pthread_sigmask.get()(SIG_SETMASK, &mask, nullptr);
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(number, info, context) : action.sa_handler(number);
}

void handle(int number, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool handled =
      device::is_running() && (number == SIGSEGV ? device::HostGuard::installed->handle_fault(*info, context)
                                                 : device::HostGuard::installed->handle_trap(context));
  errno = saved_errno;
  if (!handled) pass_on(number, info, context);
}

void install(int number) {
  Action action{};
  action.sa_sigaction = handle;
  // An alternate stack is often tiny, so it is used only for a program that needs it to survive a stack overflow.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | (program_action(number).sa_flags & SA_ONSTACK);
  next_sigaction.get()(number, &action, nullptr);
}

template <class Next>
int change_mask(Next& next, int how, const sigset_t* set, sigset_t* old) {
  if (!deliverable || set == nullptr || how == SIG_UNBLOCK) return next.get()(how, set, old);
  sigset_t allowed = *set;
  sigdelset(&allowed, SIGSEGV);
  sigdelset(&allowed, SIGTRAP);
  return next.get()(how, &allowed, old);
}

}  // namespace

void keep_faults_deliverable() { deliverable = true; }

void install_fault_handlers() {
  keep_faults_deliverable();
  sigset_t faults;
  sigemptyset(&faults);
  for (const int number : {SIGSEGV, SIGTRAP}) {
    next_sigaction.get()(number, nullptr, &program_action(number));
    install(number);
    sigaddset(&faults, number);
  }
  installed = true;
  next_pthread_sigmask.get()(SIG_UNBLOCK, &faults, nullptr);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

WG_EXPORT int sigaction(int number, const Action* action, Action* old) noexcept {
  if (!is_ours(number)) return next_sigaction.get()(number, action, old);
  const Action before = program_action(number);
  if (action != nullptr) {
    program_action(number) = *action;
    install(number);
  }
  if (old != nullptr) *old = before;
  return 0;
}

WG_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (!is_ours(number)) return next_signal.get()(number, handler);
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  Action old{};
  preload::sigaction(number, &action, &old);
  return old.sa_handler;
}

WG_EXPORT int sigprocmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return change_mask(next_sigprocmask, how, set, old);
}

WG_EXPORT int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return change_mask(next_pthread_sigmask, how, set, old);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace wg::preload
