// Undefined bytes on their way to the host, and copies between allocations.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "check/common/host_use.h"
#include "check/init/definedness.h"
#include "support/run_options.h"

namespace wg::check {

/// Copying is no use, so the shadow goes along.
void copy_definedness(Range to, Range from);
/// The same between any two shadows.
void copy_shadow(Definedness& target, Range to, const Definedness& source, Range from);

/// Bytes that the host is about to see.
struct Escape {
  Range first;
  uint64_t rows = 1, pitch = 0;
  const HostCall* call = nullptr;  // null: a kernel has left them in memory that the host can read
  bool every_gap = false;          // see RunOptions::reports_unwritten_reads
  bool to_host = true;
};

/// Computed garbage is an error. Never-written bytes warn, unless they look like padding. A copy that holds nothing
/// else is an error if no kernel could have filled it. Conflicting bytes are a race.
void check_escape(const Escape& escape, const Origins& origins, CheckSet checks,
                  const std::function<void(report::Finding)>& report);

/// Only computed garbage and conflicting bytes, and as warnings: they may be padding that nothing reads.
void check_leftovers(Range bytes, const Origins& origins, CheckSet checks,
                     const std::function<void(report::Finding)>& report);

/// As for an escape, but every element that is wholly unwritten is an error.
void check_argument(const Argument& argument, const HostCall& call, const Origins& origins, CheckSet checks,
                    const std::function<void(report::Finding)>& report);

}  // namespace wg::check
