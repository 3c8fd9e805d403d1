// The debugger inside one process: it takes over each launch, and answers the command at each stop.
#pragma once

#include "debugger/time/debuggee.h"
#include "device/model/debugger_hooks.h"
#include "device/model/listener.h"

namespace wg::debugger {

/// Connects to `warpgrind debug`, if that started this process. Call it before the first kernel is decoded.
void attach();

class Agent final : public Debuggee, public device::DebuggerHooks, public device::Listener {
 public:
  using Debuggee::Debuggee;

  std::unique_ptr<device::DebuggedLaunch> launch(engine::Engine& engine, engine::LaunchSpec spec,
                                                 Observe observe) override;
  void touched(const check::CommandPtr& command, const device::Touched& what) override;
  void found(const report::Finding& finding) override;
  void hold(Halt halt, Recording* recording) override;
};

}  // namespace wg::debugger
