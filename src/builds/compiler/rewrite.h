// The changes that --ptx, --ptx-only and --debug make to a command.
#pragma once

#include <optional>

#include "builds/compat/compat.h"
#include "builds/compiler/invocation.h"
#include "builds/provenance/record.h"

namespace wg::builds {

struct Rewritten {
  Invocation call;
  std::vector<Arch> requested;  // what the command asked for, if that had to be looked at
  bool added_arch = false;      // since none of those runs on the GPU
};

/// An nvcc command with PTX and line info for each architecture that it builds, or with PTX in place of its machine
/// code. If none of that PTX would run on a GPU of capability `gpu`, PTX for that GPU is built. For `-arch=native`,
/// `all` and the default, it asks nvcc which architectures those are.
Rewritten with_flavor(Invocation call, Flavor flavor, std::optional<int> gpu);

/// A link that keeps its symbols, so that those of a static CUDA runtime can be saved.
Invocation without_stripping(Invocation call);
/// A link whose result shows its symbols to code that is loaded later, as the linker would have shown them.
/// With `unhide`, that goes for the symbols that a version script or the like would hide, too.
Invocation with_exported_symbols(Invocation call, bool unhide);

/// `call` compiling its architectures one after another, which takes the least memory.
Invocation with_one_thread(Invocation call);

}  // namespace wg::builds
