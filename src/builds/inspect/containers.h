// Files that hold other files.
#pragma once

#include <string>

#include "binary/bytes.h"
#include "builds/machine/words.h"
#include "builds/provenance/sections.h"
#include "support/function_ref.h"

namespace wg::builds {

/// The bytes last for the call only.
using MemberVisitor = FunctionRef<void(const std::string& name, binary::Bytes bytes)>;

bool is_zip(binary::Bytes bytes);
/// Visits the members that are ELF files or archives. Nothing is written to disk. Those that cannot be read are named
/// in `damaged`. Throws InputError if its list of files is damaged.
void for_each_zipped_binary(const std::string& path, MemberVisitor visit, Words& damaged);

bool is_archive(binary::Bytes bytes);
/// Visits the ELF members of a static library, without their names. Throws InputError if it is damaged.
void for_each_archived_object(binary::Bytes archive, FunctionRef<void(binary::Bytes)> visit);

}  // namespace wg::builds
