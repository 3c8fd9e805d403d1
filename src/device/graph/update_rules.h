// Which changes an executable graph takes. The rules are those of the manual for cudaGraphExecUpdate, as an H200's
// driver applies them.
#pragma once

#include <cstdint>

#include "device/model/work.h"

namespace wg::device {

/// For an update of the whole graph, which was instantiated with `flags`: a CUgraphExecUpdateResult. Both are work of
/// one type.
int judge_update(const Work& old, const Work& fresh, uint64_t flags);

/// For a call that sets one node's parameters. Throws kInvalidValue with the rule that is broken.
void require_settable(const Work& old, const Work& fresh);

}  // namespace wg::device
