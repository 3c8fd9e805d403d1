#include <unistd.h>

#include "device/model/process_life.h"
#include "preload/hook.h"

namespace wg::preload {
namespace {

WG_HIDDEN(fork, pid_t());

}  // namespace

WG_EXPORT pid_t fork() noexcept {
  const device::StartLock lock;
  return next_fork.get()();
}

}  // namespace wg::preload
