// Puts a stream race into words.
#pragma once

#include <cstdint>

#include "check/stream/hand_offs.h"
#include "check/stream/history.h"
#include "memory/allocation.h"
#include "report/finding.h"

namespace wg::check {

/// One side of a race. An allocation or a free counts as a write.
struct RaceSide {
  const Accessor* accessor = nullptr;
  Use use = Use::kWrite;
  uint32_t site = 0;
  Footprint::Phase phase{};

  HandOffs::End end() const { return {accessor->command.get(), phase}; }
};

struct StreamRace {
  RaceSide one, other;
  const memory::Allocation* allocation = nullptr;  // null if it has left the quarantine
  memory::Address at = 0;
  FlagFault flag_fault = FlagFault::kNone;
  bool starts_early = false;  // `other` is a programmatic dependent launch that has not waited for `one`
  bool tolerated = false;     // GPUs are known to cope; see Overlap, and flag_replay.h
};

report::Finding describe(const StreamRace& race);

}  // namespace wg::check
