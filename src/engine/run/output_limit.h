// What kernels print is held until the host waits, so an endless kernel could fill the machine's memory with it.
#pragma once

#include <string>

#include "report/sink.h"

namespace wg::engine {

/// 256 times the buffer that a GPU has by default.
constexpr size_t kMostHeldOutput = size_t{256} << 20;

/// Drops the end of `more` if it would take `held` bytes past the limit, which makes the run incomplete.
inline void limit_output(std::string& more, size_t held, report::Sink& sink) {
  if (held + more.size() <= kMostHeldOutput) return;
  more.resize(kMostHeldOutput - held);
  sink.skipped("kernels printed over 256 MiB before the host waited for them, and the rest was dropped");
}

}  // namespace wg::engine
