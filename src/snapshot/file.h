// Captures on disk. docs/reference/captures.md gives the format. Everything here throws InputError, naming the file.
#pragma once

#include <string>

#include "snapshot/snapshot.h"
#include "support/function_ref.h"

namespace wg::snapshot {

/// Whether the file is meant for a capture, by its first bytes or its name. It may still be damaged. Never throws.
bool is_snapshot_file(const std::string& path);

/// Writes it to a new file beside `path`, and returns that one's name.
std::string write_draft(const Snapshot& snapshot, const std::string& path);
/// Lets `complete` change what is not contents, and puts the result at `path` in one step. The draft goes either way.
void publish_draft(const std::string& draft, const std::string& path, FunctionRef<void(Snapshot&)> complete);

enum class Contents : uint8_t { kVerify, kKeep };
/// With kVerify the PTX and the buffers' bytes are read through, and left out.
Snapshot read_snapshot(const std::string& path, Contents contents);

}  // namespace wg::snapshot
