// The PTX that ptxas leaves in a cubin which it builds with -lineinfo or -G.
//
// That text lacks its .loc and .file directives, but keeps an empty line in place of each. The cubin has one line table
// from addresses to the source's lines, and one from addresses to the PTX's. Joining them gives the directives back.
#pragma once

#include <string>
#include <vector>

#include "binary/elf.h"

namespace wg::ptx {

/// One text for each unit that was linked into the cubin. Throws InputError if it is damaged.
std::vector<std::string> ptx_in(const binary::Elf& cubin);

}  // namespace wg::ptx
