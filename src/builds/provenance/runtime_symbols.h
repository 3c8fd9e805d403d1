// A run finds a statically linked CUDA runtime by its symbols, which an install step often strips. So a link under
// `warpgrind build` saves a copy of them.
#pragma once

#include <string>

#include "binary/elf.h"

namespace wg::builds {

/// Whether the executable or library has a copy of the runtime in it, whose symbols can be read.
bool shows_static_runtime(const binary::Elf& elf);
/// Does nothing to a file that has none of their functions. Throws InputError if it is no ELF file.
void save_runtime_symbols(const std::string& path);

}  // namespace wg::builds
