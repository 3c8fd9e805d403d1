// Turns one function's statements into a listing.
#pragma once

#include <deque>
#include <string>

#include "engine/isa/function_builder.h"

namespace wg::engine {

/// Each statement gives at least one operation. One that no family takes whole gives a kUnsupported, which fails only
/// when a thread reaches it, and points to its message in `refusals`. Throws InputError.
void decode(FunctionBuilder& builder, std::deque<std::string>& refusals);

}  // namespace wg::engine
