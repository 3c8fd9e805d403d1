// The words for a barrier, a collective or an asynchronous operation that is used against its rules.
#pragma once

#include "check/common/launch_findings.h"

namespace wg::check {

void report_misuse(LaunchFindings& findings, const engine::Misuse& misuse);

}  // namespace wg::check
