#pragma once

#include "check/kernel_checks.h"

namespace wg::device {

/// The state of an element that is undefined and has no origin. See KernelChecks::read_states.
inline constexpr uint64_t kUnwrittenState = uint64_t{1} << 32;

/// The checks inside launches. They keep which bytes are defined, so whatever else writes memory must tell them.
check::KernelChecks& kernel_checks();

/// Leaves bytes undefined, and makes any floats in them NaNs, so that the program's own test fails too.
void clobber(check::Range range);

}  // namespace wg::device
