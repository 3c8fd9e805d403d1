// Source that was compiled from memory, and so is in no file that a report could show.
//
// It travels as comments at the end of its PTX, which take it through linkers and caches:
//
//   // warpgrind source of "/work/scale.cu"
//   //|__global__ void scale(float* x) { x[threadIdx.x %25 32] *= 2; }
//
// The name is spelt as in the .file directive. ptxas takes only ASCII, so other bytes, and %, are written as %XX.
#pragma once

#include <string>
#include <vector>

#include "report/finding.h"
#include "support/function_ref.h"

namespace wg::device {

struct NamedSource {
  std::string name, text;  // as the compiler was given them
};

/// Appends each source that a .file directive of `ptx` names, unless two different ones have that name.
void embed_sources(std::string& ptx, const std::vector<NamedSource>& sources);

/// The same for the files in the temporary folder, which the program is likely to delete.
void embed_temporary_sources(std::string& ptx);

/// Points the line tables of `ptx` at a file that holds each embedded source: the one that it names, else a file of the
/// caller's stack in which it is a string literal, else a copy in the user's cache folder.
void place_sources(std::string& ptx, FunctionRef<report::Stack()> caller);

}  // namespace wg::device
