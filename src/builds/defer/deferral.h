// `warpgrind build --ptx-only` puts off as much of a compile as it can, and leaves a recipe for the rest in the object.
//
//  - Of most sources, it compiles the host side (host_side.h). A run asks for a kernel's PTX when it first needs it.
//  - Of a source that only instantiates function templates, it compiles nothing (family.h). The object has trampolines,
//    and a run asks for the file as a library when one of them is first called.
//
// completion.h is what a run then calls.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "builds/compiler/invocation.h"

namespace wg::builds {

struct BuildSite {
  std::string build_folder;  // private to the build, and shared by its compiles
  std::string helpers;       // the folder of warpgrind's own files
  std::string listing;       // where to list the headers. Its folder is this compile's own
  int64_t started = 0;       // a file time
};

/// Does `call`, which has been given Flavor::kPtxOnly, and returns its exit status. Nothing if it cannot be put off,
/// and must be run as it is. `program` is the path that the compiler, or a cache in front of it, was started by.
std::optional<int> compile_deferring(const std::string& program, Invocation call, const BuildSite& site);

/// "file", "kernels" or empty, for the result of a compile.
std::string deferred_part(const std::string& output);

}  // namespace wg::builds
