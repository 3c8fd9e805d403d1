// A framework's threads that poll its work only to notice a hang, and to let go of that work's memory.
//
// The program hears nothing from such a thread. If its polls counted as waits of the host, a wait that the program has
// left out would be missed whenever the poll came first. So what it has seen comes before frees, and nothing else.
#pragma once

#include "check/stream/stream_clock.h"
#include "device/model/call.h"

namespace wg::device {

/// Call it when a poll has shown that all of `clock` has run. Returns whether a watchdog has made it.
bool note_if_watchdog(Call& call, const check::StreamClock& clock);
const check::StreamClock& seen_by_watchdogs();

/// The program has asked to be told what they see, so their polls are the host's waits from now on.
void heed_watchdogs();

}  // namespace wg::device
