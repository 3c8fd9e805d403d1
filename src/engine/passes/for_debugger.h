// What decoding does only for a debugger.
#pragma once

#include <memory>
#include <vector>

#include "engine/ir/debug_map.h"
#include "engine/passes/kernel_layout.h"
#include "engine/passes/register_rows.h"

namespace wg::engine {

/// See DebugMap::rows.
std::vector<uint32_t> registers_to_keep(const ptx::Unit& unit, const ptx::Body& body);

std::shared_ptr<const DebugMap> map_for_debugger(Symbols& symbols, const KernelLayout& layout, uint32_t function,
                                                 const Listing& listing, const RegisterRows& rows);

}  // namespace wg::engine
