#include "device/model/intent.h"
#include "preload/hook.h"

// NOLINTNEXTLINE(readability-identifier-naming)
WG_EXPORT void warpgrindExpectOverflow(bool expects) { wg::device::expects_overflow = expects; }
