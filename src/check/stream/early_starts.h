// Programmatic dependent launch: a kernel, the *dependent*, may start once its *primary* has run
// griddepcontrol.launch_dependents, and is ordered after it only from its own griddepcontrol.wait on.
//
// Its clock holds the primary all the same, since everything after it is ordered as usual. So the accesses that it
// makes before the wait are compared with the primary's here, apart from the history.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "check/stream/history.h"
#include "check/stream/race_report.h"
#include "support/function_ref.h"

namespace wg::check {

class EarlyStarts {
 public:
  /// The race lacks its allocation, whose id comes with it.
  using Reporter = FunctionRef<void(StreamRace, uint64_t)>;

  /// Reports a kernel's first race with each of its primaries, and keeps it if it may be one itself.
  void add(const std::shared_ptr<const Accessor>& kernel, const Footprint& footprint, Reporter report);
  void settle(const StreamClock& settled);

 private:
  struct Primary {
    std::shared_ptr<const Accessor> accessor;
    Footprint footprint;     // what may be unordered with a dependent
    bool passes_on = false;  // its dependents may start while its own primaries still run
  };

  const Primary* find(CommandStamp stamp) const;
  static void compare(const Primary& primary, const std::shared_ptr<const Accessor>& kernel, Footprint early,
                      bool tolerated, Reporter report);

  std::deque<Primary> primaries_;  // the newest last
};

}  // namespace wg::check
