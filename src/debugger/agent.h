// The debugger inside one process: what outlives a launch, and the talk with the command.
#pragma once

#include <mutex>
#include <vector>

#include "debugger/breakpoints.h"
#include "debugger/protocol.h"
#include "debugger/time/write_log.h"
#include "device/model/debugger_hooks.h"
#include "device/model/listener.h"

namespace wg::debugger {

class Recording;

/// Connects to `warpgrind debug`, if that started this process. Call it before the first kernel is decoded.
void attach();

class Agent final : public device::DebuggerHooks, public device::Listener {
 public:
  explicit Agent(Channel channel);

  std::unique_ptr<device::DebuggedLaunch> launch(engine::Engine& engine, engine::LaunchSpec spec,
                                                 Observe observe) override;
  void touched(const check::CommandPtr& command, const device::Touched& what) override;
  void found(const report::Finding& finding) override;

  /// Takes in what the command has sent meanwhile. Returns whether it asks to stop.
  bool poll();
  /// Asks the command whether to stop for it.
  bool offer(const report::Finding& finding);
  /// Answers the command until it lets the program go on. `recording` is null outside a launch.
  void hold(Halt halt, Recording* recording);

  /// Held by a launch while it runs, and by whoever is stopped.
  std::recursive_mutex mutex;
  Breakpoints breakpoints;
  WriteLog global_writes;
  std::vector<Value> shown;
  std::vector<Recording*> recordings;  // the launches that have begun and not ended
  uint64_t stops = 0;
  uint64_t turns = 0;  // counts the slices of all launches, and all other work

 private:
  /// The next that needs an answer.
  std::optional<Request> next_request(bool wait);

  Channel channel_;
  bool interrupted_ = false;
};

}  // namespace wg::debugger
