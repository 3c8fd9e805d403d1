// The list of the instruction families.
#pragma once

#include "engine/isa/table.h"

namespace wg::engine {

const InstructionTable& instruction_table();

}  // namespace wg::engine
