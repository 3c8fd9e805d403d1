// From PTX to a kernel that runs.
#pragma once

#include <memory>

#include "engine/ir/kernel.h"
#include "engine/passes/symbols.h"

namespace wg::engine {

/// With all that it can call. Throws InputError.
std::unique_ptr<Kernel> compile(Symbols& symbols, const ptx::Definition& kernel);

}  // namespace wg::engine
