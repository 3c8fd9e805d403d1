// What a wrapped build does to its links.
#pragma once

#include <cstdint>

#include "builds/compiler/invocation.h"
#include "builds/wrap/protocol.h"

namespace wg::builds {

/// `call` as it must be for its result to run under warpgrind. Any other command than a link stays as it is.
Invocation prepared_link(Invocation call, const Order& order);
/// Adds to the result of a link, which began at file time `started` and has succeeded, what lets it run once it has
/// been stripped, and the command of the build.
void complete_link(const Invocation& call, const Order& order, int64_t started);

}  // namespace wg::builds
