// The changes to a context that must wait for its work.
#pragma once

#include "device/model/call.h"
#include "device/model/context.h"

namespace wg::device {

/// Waits for its work, reports and frees what it still owns, and clears its sticky error.
void reset(Call& call, Context& context);

/// Resets it, and ends its handle. Not for a primary context.
void destroy(Call& call, Context& context);

/// Lets the current context use the memory of `peer`, or stops it.
void enable_peer_access(Call& call, Device& peer);

void disable_peer_access(Call& call, Device& peer);

}  // namespace wg::device
