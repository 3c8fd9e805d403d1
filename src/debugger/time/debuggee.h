// What the debugger keeps in a process from one launch to the next, and its line to the command.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "debugger/live/breakpoints.h"
#include "debugger/time/write_log.h"
#include "debugger/wire/protocol.h"

namespace wg::debugger {

class Recording;

class Debuggee {
 public:
  explicit Debuggee(Channel channel);
  virtual ~Debuggee() = default;

  /// Takes in what the command has sent meanwhile. Returns whether it asks to stop.
  bool poll();
  /// Asks the command whether to stop for it.
  bool offer(const report::Finding& finding);
  /// Answers the command until it lets the program go on. `recording` is null outside a launch.
  virtual void hold(Halt halt, Recording* recording) = 0;

  /// Held by a launch while it runs, and by whoever is stopped.
  std::recursive_mutex mutex;
  Breakpoints breakpoints;
  WriteLog global_writes;
  std::vector<Value> shown;
  std::vector<Recording*> recordings;  // the launches that have begun and not ended
  uint64_t stops = 0;
  uint64_t turns = 0;  // counts the slices of all launches, and all other work

 protected:
  /// The next that needs an answer.
  std::optional<Request> next_request(bool wait);

  Channel channel_;
  bool interrupted_ = false;
};

}  // namespace wg::debugger
