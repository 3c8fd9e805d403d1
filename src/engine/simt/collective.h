// Operations for which lanes of a warp wait for each other.
#pragma once

#include "engine/simt/context.h"

namespace wg::engine {

/// Waits for the lanes that the last source names, then runs the body once for all of them.
const Instr* run_collective(Context& context, const Instr* instr);

/// Runs each collective of `context.warp` whose lanes have all arrived.
void settle_collectives(Context& context);

/// Inside a collective's body: the lanes that `lane` works with. Several groups may run in one call.
inline LaneMask members_of(const Context& context, const Instr* instr, unsigned lane) {
  return (context.row<uint32_t>(instr->sources().back())[lane] & context.active) | lane_bit(lane);
}

}  // namespace wg::engine
