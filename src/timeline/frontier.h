// Turns vector clocks into the few arrows that imply them.
#pragma once

#include <deque>
#include <vector>

#include "check/stream/stream_clock.h"
#include "report/activity.h"

namespace wg::timeline {

/// The operations that the host has not yet waited for.
class Frontier {
 public:
  struct Entry {
    report::activity::Id id = 0;  // ascending
    report::activity::Id lane = 0;
    check::CommandStamp stamp;
    check::StreamClock clock;
    bool legacy = false;
    uint64_t graph_launch = 0;
  };

  void add(Entry entry);
  /// The entries in `clock` and not in `known` that no other of them comes after.
  std::vector<const Entry*> last_in(const check::StreamClock& clock, const check::StreamClock& known) const;
  void forget(const check::StreamClock& clock);

 private:
  uint32_t epoch_ = 0;
  std::vector<std::deque<Entry>> chains_;  // those of the clocks
};

}  // namespace wg::timeline
