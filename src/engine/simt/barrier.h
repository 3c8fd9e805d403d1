// The block's sixteen barriers and the cluster's one. Lanes first wait for their own warp, which then arrives as a
// whole (PTX ISA, "bar, barrier").
#pragma once

#include <cstdint>

#include "engine/simt/context.h"

namespace wg::engine {

/// The `imm` of a barrier. A block barrier's sources are its number, its count, and the predicate of a reduction.
struct BarrierOp {
  enum class Mode : uint8_t { kSync, kArrive, kCount, kAll, kAny, kClusterArrive, kClusterWait };

  Mode mode = Mode::kSync;
  bool aligned = false;
  bool counted = false;
  bool relaxed = false;
  uint32_t unused = 0;
};

const Instr* run_barrier(Context& context, const Instr* instr);

/// Lets `context.warp` arrive, if all its live lanes are at barriers.
void settle_barriers(Context& context);
/// The last lanes of `context.warp` have exited, so barriers no longer wait for it.
void on_warp_exit(Context& context);

}  // namespace wg::engine
