// What the user asked of this run, and where its findings go.
#pragma once

#include "device/model/architecture.h"
#include "report/sink.h"
#include "support/run_options.h"

namespace wg::device {

const RunOptions& run_options();
/// The GPU that --arch names. Throws InputError if there is none.
const Architecture& posed_architecture();
/// Takes the place of the default of --arch, unless the program has already been told of that GPU.
void prefer_architecture(int number);

/// Passes everything on to the report, and each finding to the debugger first.
report::Sink& run_sink();
/// Sends the gap of a call that warpgrind has refused. Work and handles are missing from now on, which a GPU would have
/// given the program, so the findings that their lack can cause are left out.
void report_refusal(report::Gap gap);
/// Whether an error finding or a gap has been sent.
bool has_reported_trouble();

}  // namespace wg::device
