// The list of the checks that watch kernels.
#pragma once

#include <span>

#include "check/common/checked_launch.h"

namespace wg::check {

struct Check {
  LaunchCheck (*observe)(CheckedLaunch&);
  /// Called once, before any kernel is compiled. It may be null.
  void (*set_up)(CheckedProcess&) = nullptr;
};

/// In the order in which they hear of each event.
std::span<const Check> all_checks();

/// The launch itself, and each check that wants to watch it.
engine::LaunchObservers observers_for(const std::shared_ptr<CheckedLaunch>& launch);

}  // namespace wg::check
