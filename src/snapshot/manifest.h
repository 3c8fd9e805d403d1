// The part of a capture that is JSON: all of a snapshot but its PTX and the contents of its buffers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "snapshot/snapshot.h"

namespace wg::snapshot {

struct Manifest {
  Snapshot snapshot;
  std::vector<uint64_t> ptx_sizes;
};

std::string manifest_text(const Manifest& manifest);
/// Throws InputError unless it describes a launch that a GPU could have run.
Manifest parse_manifest(std::string_view text);

}  // namespace wg::snapshot
