// What a kernel may do to shared memory from each barrier until the next. Many such phases only read it, or only count
// in it, and nothing in them can race.
#pragma once

#include "engine/ir/program.h"

namespace wg::engine {

/// Sets `phase_uses` of each barrier.
void find_shared_phases(Function& function);

}  // namespace wg::engine
