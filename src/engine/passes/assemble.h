// Turns an ordered listing into code that runs.
#pragma once

#include "engine/ir/program.h"
#include "engine/passes/register_rows.h"

namespace wg::engine {

/// Fills in the code, operands and constants of `function`.
void assemble(const Listing& listing, const RegisterRows& registers, Function& function);

}  // namespace wg::engine
