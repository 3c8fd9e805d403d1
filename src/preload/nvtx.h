#pragma once

#include <cstdint>
#include <string>

namespace wg::preload {

/// An nvtxMessageValue_t of this nvtxMessageType_t.
std::string nvtx_text(uint32_t type, const void* message);

}  // namespace wg::preload
