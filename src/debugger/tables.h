// The tables of `info cuda`.
#pragma once

#include <vector>

#include "debugger/live/threads.h"
#include "debugger/wire/protocol.h"

namespace wg::debugger {

class Recording;

Reply device_table(const std::vector<Recording*>& recordings, const Recording* stopped);
Reply kernel_table(const std::vector<Recording*>& recordings, const Recording* stopped);
/// For kBlocks, kWarps, kThreads or kBarriers. With kThreads, the reply also lists the live threads.
Reply thread_table(const Threads& threads, const Request& request);

}  // namespace wg::debugger
