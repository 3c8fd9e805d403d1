// Ties each operation to its place in the CUDA source.
#pragma once

#include <memory>

#include "engine/ir/listing.h"
#include "engine/ir/sites.h"
#include "ptx/linker.h"

namespace wg::engine {

std::shared_ptr<const SourceMap> map_sources(const ptx::Definition& definition, const ptx::Body& body,
                                             const Listing& listing);

}  // namespace wg::engine
