// What a launch is doing between two stops.
#pragma once

#include <cstdint>
#include <optional>

#include "debugger/live/breakpoints.h"
#include "debugger/live/stepping.h"

namespace wg::debugger {

/// A point in a launch. There is one before each operation, one at each finding, and one at the end.
struct Moment {
  uint64_t tick = 0, findings = 0;  // how many operations have been reached, and how many findings have occurred

  auto operator<=>(const Moment&) const = default;
};

/// A thread's step, forwards or backwards.
struct Stride {
  Stepper stepper;
  report::Thread thread;
  std::optional<Value> result;  // of the function that it finishes
  bool ran_last = true;         // the thread took part in the latest operation
};

/// One side of a race.
struct Side {
  report::Thread thread;
  report::Frame place;
  std::string title;
  std::optional<Extent> bytes;  // some of which it touched, if they are known
  bool met_them = false;
};

struct Course {
  enum class Kind : uint8_t {
    kRun,     // to a breakpoint or a finding, or the end of `stride`
    kSearch,  // from the start to `until`, noting the last place to stop: by `stride`, `side`, or else the breakpoints
    kSeek,    // to `until`, and there make `halt`
  };

  Kind kind = Kind::kRun;
  std::optional<Stride> stride;
  std::optional<Side> side;
  Moment until;
  Moment best;  // of a search, so far, with `halt`
  Halt halt;
};

}  // namespace wg::debugger
