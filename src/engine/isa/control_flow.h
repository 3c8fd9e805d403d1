// Branches, calls, and the ways for a thread to end.
#pragma once

#include "engine/isa/function_builder.h"

namespace wg::engine {

/// What a function does before its first statement.
void emit_entry(FunctionBuilder& builder);
/// Returns from a function, or ends the threads of a kernel.
void emit_return(FunctionBuilder& builder);

}  // namespace wg::engine
