// Small text files, read as people really save them and written without risk to what they held.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "support/file_descriptor.h"

namespace wg {

/// The file's text as UTF-8 with "\n" line ends, whether it has a byte-order mark, is UTF-16, or ends its lines in CRLF
/// or CR. Other bytes are kept. Throws InputError, naming `path`, if it cannot be read or is over 64 MiB.
std::string read_text_file(const std::string& path);

/// Replaces the file with `text` in one step: a reader never sees half, and a full disk leaves the old text. A pipe or
/// device is simply written to. Throws InputError, naming `path`.
void write_text_file(const std::string& path, std::string_view text);

/// The same, with `change(old text)`, while other processes that update the file wait. A missing file is empty.
void update_text_file(const std::string& path, const std::function<std::string(std::string_view)>& change);

/// Opens the file to read and write, with the lock that update_text_file takes. Throws InputError.
FileDescriptor lock_text_file(const std::string& path);

/// Whether `path` is something that cannot be replaced: a pipe, a device, or a name for an open descriptor.
bool is_stream(const std::string& path);

}  // namespace wg
