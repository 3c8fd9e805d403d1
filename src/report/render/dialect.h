#pragma once

#include "report/finding.h"

namespace wg::report {

/// Where a framework launched the kernel, puts its names for CUDA's functions into the advice.
void speak_frameworks_language(Finding& finding);

}  // namespace wg::report
