// Where a debugger enters the device model.
#pragma once

#include <functional>
#include <memory>

#include "check/kernel_checks.h"
#include "engine/launch.h"

namespace wg::device {

/// A launch that may be run more than once, of which only the last time counts.
class DebuggedLaunch {
 public:
  virtual ~DebuggedLaunch() = default;

  virtual engine::Launch::State run() = 0;
  virtual void declare_deadlock() = 0;
  virtual engine::Launch& latest() = 0;
};

/// Each call may block for as long as the user looks.
class DebuggerHooks {
 public:
  using Observe = std::function<engine::LaunchObservers(const engine::LaunchSpec&, check::FindingHook)>;

  /// Null unless the process runs under the debugger.
  static inline DebuggerHooks* installed = nullptr;

  virtual ~DebuggerHooks() = default;

  /// `observe` makes the checks afresh.
  virtual std::unique_ptr<DebuggedLaunch> launch(engine::Engine& engine, engine::LaunchSpec spec, Observe observe) = 0;
  /// Every finding, on its way to the report.
  virtual void found(const report::Finding& finding) = 0;
};

}  // namespace wg::device
