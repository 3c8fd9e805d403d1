// Who wrote global and shared memory, for `who-wrote`. The oldest entries give way.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "binary/host_stack.h"
#include "debugger/live/memory.h"

namespace wg::debugger {

/// A launch, a copy, a fill or a library's routine.
struct Author {
  std::string name;
  binary::HostStack stack;
  report::LaunchShape launch;  // its number is 0 if it is no launch
};

struct Write {
  /// Rows of an allocation.
  struct Rows {
    uint64_t allocation = 0, first = 0, width = 0, count = 0, pitch = 0;
  };

  std::shared_ptr<const Author> author;
  std::variant<Touch, Rows> bytes;
  // Within a launch.
  uint64_t ordinal = 0, tick = 0;
  engine::Where where;  // of the warp's first lane
};

class WriteLog {
 public:
  /// Writes of `launch` from `ordinal` on are still to come.
  struct Present {
    const Author* launch = nullptr;
    uint64_t ordinal = 0;
  };

  struct Answer {
    std::optional<Write> last, next;  // `where` has the lane
    bool forgotten = false;           // there may have been an older one
  };

  void add(Write write);
  /// The launch will go another way from here.
  void forget_future(Present present);
  Answer look_up(const Extent& extent, Present present) const;

 private:
  std::deque<Write> writes_;
  bool overflowed_ = false;
};

}  // namespace wg::debugger
