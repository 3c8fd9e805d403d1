#pragma once

#include <set>

#include "binary/elf.h"
#include "builds/inspect/image.h"

namespace wg::builds {

/// Adds a source that a line table or a name gives, unless it is the compiler's own temporary file.
void add_mention(std::set<SourceMention>& sources, std::string_view path, uint64_t size = 0, int64_t seconds = 0);

/// Adds the files of the DWARF line tables of a host file or a cubin. Tables that are damaged add nothing.
void add_line_table_files(const binary::Elf& elf, std::set<SourceMention>& sources);

}  // namespace wg::builds
