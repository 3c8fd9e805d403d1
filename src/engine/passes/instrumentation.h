// How a check or a counter adds operations of its own to every function, as a Valgrind tool does. That suits what
// depends on a few operations which are known before the kernel runs, and would be slow to find by watching them all.
#pragma once

#include "engine/ir/program.h"
#include "ptx/linker.h"

namespace wg::engine {

struct DecodedFunction {
  const ptx::Definition& definition;
  const ptx::Body& body;
  const Function& output;  // so far it has only its name and index
  Listing& listing;        // its branches still name labels
};

/// It adds operations with Listing::rewrite and `instrumentation`. They must change nothing that the program can see.
using Instrumenter = void (*)(const DecodedFunction&);

/// For all kernels that this process compiles from now on. A second call with the same one does nothing. Thread-safe.
void add_instrumenter(Instrumenter instrumenter);
void instrument(const DecodedFunction& function);

}  // namespace wg::engine
