// _exit skips the handlers of exit, so under `warpgrind env` it would skip the verdict too.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "preload/hook.h"
#include "report/process.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)

WG_EXPORT void _exit(int status) {
  status = wg::report::status_at_abrupt_exit(status);
  while (true) syscall(SYS_exit_group, status);
}

WG_EXPORT void _Exit(int status) noexcept { _exit(status); }

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
