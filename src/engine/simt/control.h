// The operations that move, split, park and end strands.
#pragma once

#include <cstdint>

#include "engine/simt/threads.h"

namespace wg::engine {

/// `imm` is the distance to the target, and a condition is the one source.
Handler branch_handler(bool conditional, bool negated, bool backward);
/// Runs the operation's body for the lanes whose guard holds.
Handler guard_handler(bool negated);

/// See Worker::yields_after_poll. A warp that was spinning still counts as waiting, and its next turn knows what it has
/// read. Otherwise a launch that only waits would look busy, and use up its whole slice.
void yield_after_poll(Context& context);

const Instr* run_table_branch(Context& context, const Instr* instr);
const Instr* run_return(Context& context, const Instr* instr);
const Instr* run_exit(Context& context, const Instr* instr);
/// `imm` points to the message.
const Instr* run_refusal(Context& context, const Instr* instr);

/// Sends `lanes` of the running strand into `callee`, whose arguments lie at `arguments` in the caller's frame.
void call(Context& context, const Instr* instr, LaneMask lanes, const Function& callee, uint32_t arguments);

}  // namespace wg::engine
