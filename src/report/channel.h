// The program's end of the connection to whoever renders its findings.
#pragma once

#include "report/sink.h"
#include "support/run_options.h"

namespace wg::report {

struct VariableNames;
/// kCpuVariables, unless the library defines this itself.
VariableNames own_variables();

/// The options that `warpgrind run` or `warpgrind env` left in the environment; the defaults if there are none.
const RunOptions& process_options();

/// This process's sink. The first call also records that the process used CUDA. Safe across fork.
Sink& process_sink();

/// Call once, last thing at a normal exit. Where no `warpgrind run` is waiting, this waits for the report, and
/// ends the process with warpgrind's exit status if that is not the program's own.
void close_process_sink();

/// For std::set_terminate: tells the collector why warpgrind cannot go on, with no need of memory, and exits with 125.
[[noreturn]] void abandon_process();

}  // namespace wg::report
