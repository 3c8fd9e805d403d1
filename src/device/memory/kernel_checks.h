#pragma once

#include "check/kernel_checks.h"

namespace wg::device {

/// The checks inside launches. They keep which bytes are defined, so whatever else writes memory must tell them.
check::KernelChecks& kernel_checks();

/// Leaves bytes undefined, and makes any floats in them NaNs, so that the program's own test fails too.
void clobber(check::Range range);

}  // namespace wg::device
