// Runs PTX text under the kernel checks.
#pragma once

#include "check/kernel_checks.h"
#include "engine/rig.h"

namespace wg::check {

struct CheckedRig : engine::Rig {
  /// What `upload` makes is defined. There is one worker unless `options` ask for more.
  explicit CheckedRig(const RunOptions& options = {})
      : Rig(std::max(options.jobs, 1), options.seed), checks(options, memory, sink) {
    observe = [this](const engine::LaunchSpec& spec) { return checks.observe(spec, {}); };
    on_upload = [this](memory::Allocation& allocation) { checks.defined({&allocation, 0, allocation.size}); };
  }

  KernelChecks checks;
};

}  // namespace wg::check
