#include "device/host/entry.h"
#include "device/model/process_life.h"
#include "device/queue/watchdogs.h"
#include "preload/hook.h"

// NOLINTNEXTLINE(readability-identifier-naming)
WG_EXPORT void warpgrindHeedWatchdogs() {
  using namespace wg::device;
  if (is_running()) run_call({"the watchdog", Api::kRuntime}, [](Call& /*call*/) { heed_watchdogs(); });
}
