#include "support/resource_limits.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace wg {
namespace {

struct Limit {
  int cause, resource;
  char flag;
  uint64_t unit;  // in which bash counts it
};

// EAGAIN is how a new thread fails, for want of a stack as well as of a process slot.
constexpr std::array<Limit, 7> kLimits{{{ENOMEM, RLIMIT_AS, 'v', 1024},
                                        {ENOMEM, RLIMIT_DATA, 'd', 1024},
                                        {EAGAIN, RLIMIT_AS, 'v', 1024},
                                        {EAGAIN, RLIMIT_DATA, 'd', 1024},
                                        {EAGAIN, RLIMIT_NPROC, 'u', 1},
                                        {EMFILE, RLIMIT_NOFILE, 'n', 1},
                                        {EFBIG, RLIMIT_FSIZE, 'f', 1024}}};

rlim_t soft_limit(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

}  // namespace

std::optional<uint64_t> memory_limit() {
  const rlim_t bytes = std::min(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA));
  return bytes == RLIM_INFINITY ? std::nullopt : std::optional<uint64_t>(bytes);
}

std::string limits_behind(int cause) {
  std::string flags;
  for (const Limit& limit : kLimits) {
    const rlim_t value = limit.cause == cause ? soft_limit(limit.resource) : RLIM_INFINITY;
    if (value != RLIM_INFINITY) flags += fmt::format(" -{} {}", limit.flag, value / limit.unit);
  }
  return flags.empty() ? "" : fmt::format(" (under `ulimit{}`)", flags);
}

std::string error_text(int cause) { return std::strerror(cause) + limits_behind(cause); }

std::string out_of_memory_text() { return "this machine has run out of memory" + limits_behind(ENOMEM); }

SizeLimitAsError::SizeLimitAsError() {
  if (soft_limit(RLIMIT_FSIZE) == RLIM_INFINITY) return;
  sigemptyset(&signal_);
  sigaddset(&signal_, SIGXFSZ);
  sigset_t before;
  blocked_here_ = pthread_sigmask(SIG_BLOCK, &signal_, &before) == 0 && sigismember(&before, SIGXFSZ) == 0;
}

SizeLimitAsError::~SizeLimitAsError() {
  if (!blocked_here_) return;
  const int saved_errno = errno;
  const timespec at_once{};
  sigtimedwait(&signal_, nullptr, &at_once);
  pthread_sigmask(SIG_UNBLOCK, &signal_, nullptr);
  errno = saved_errno;
}

}  // namespace wg
