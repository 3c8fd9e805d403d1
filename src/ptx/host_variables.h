// The variables of a module that a snapshot of a launch must hold.
#pragma once

#include <vector>

#include "ptx/linker.h"

namespace wg::ptx {

/// The global and constant variables that the host can name, each name once.
std::vector<const Variable*> host_variables(const Linker& linker);
/// Whether its initial value holds an address.
bool starts_with_addresses(const Linker& linker, const Variable& variable);

}  // namespace wg::ptx
