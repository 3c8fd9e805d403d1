// The code that stands in for the functions of a deferred file. Each jumps through a slot. At the first call the slot
// leads to the run's library, which has the file compiled and loaded, and puts the real function in the slot.
#pragma once

#include <string>

#include "builds/defer/family.h"

namespace wg::builds {

/// For the GNU assembler. `id` is that of the file's recipe.
std::string trampoline_assembly(const FamilyMember& member, const std::string& id);

}  // namespace wg::builds
