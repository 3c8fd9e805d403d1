// A 64-bit register as two 32-bit words, the low one first.
#pragma once

#include <array>

#include "engine/isa/function_builder.h"

namespace wg::engine {

using WordPair = std::array<Reg, 2>;

Operation& emit_join(FunctionBuilder& builder, Reg whole, WordPair words);
Operation& emit_split(FunctionBuilder& builder, WordPair words, Reg whole);

/// Whether one of those two has emitted it.
bool is_join(const Operation& op);
bool is_split(const Operation& op);

}  // namespace wg::engine
