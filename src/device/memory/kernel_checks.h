#pragma once

#include "check/kernel_checks.h"

namespace wg::device {

/// The checks inside launches. They keep which bytes are defined, so whatever else writes memory must tell them.
check::KernelChecks& kernel_checks();

}  // namespace wg::device
