#include "device/queue/watchdogs.h"

#include <sys/prctl.h>

#include <algorithm>
#include <array>

#include "device/queue/executor.h"
#include "frameworks/framework.h"

namespace wg::device {
namespace {

// These need the device lock.
bool heeds_watchdogs = false;

check::StreamClock& watchdogs_clock() {
  static auto* const clock = new check::StreamClock;
  return *clock;
}

bool has_watchdogs_name() {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  return std::ranges::any_of(frameworks::table(), [&](const frameworks::Framework& framework) {
    return !framework.watchdog_thread.empty() && framework.watchdog_thread == name.data();
  });
}

}  // namespace

bool note_if_watchdog(Call& call, const check::StreamClock& clock) {
  if (!call.thread.is_watchdog) call.thread.is_watchdog = has_watchdogs_name();
  if (heeds_watchdogs || !*call.thread.is_watchdog) return false;
  watchdogs_clock().join(clock);
  return true;
}

const check::StreamClock& seen_by_watchdogs() { return watchdogs_clock(); }

void heed_watchdogs() {
  heeds_watchdogs = true;
  executor().learn(watchdogs_clock());
}

}  // namespace wg::device
