// Takes a log from its bytes to its digest: decoding, splitting into lines, unwrapping and scanning.
#pragma once

#include "builds/explain/digest.h"
#include "support/text_decoding.h"

namespace wg::builds::logs {

/// A good size for the pieces of a log. Memory grows with it, and not with the log.
constexpr size_t kChunkBytes = size_t{256} << 10;

Digest read_log_in_chunks(ByteSource next_chunk);
Digest read_log(std::string_view log);

}  // namespace wg::builds::logs
