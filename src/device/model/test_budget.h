// The work that a test may cause before it is stopped, so that one huge case does not hold up a whole suite.
#pragma once

#include <cstdint>

#include "binary/host_stack.h"

namespace wg::device {

/// What a launch or an operator costs besides its instructions or elements.
inline constexpr uint64_t kInstructionsOfCall = 100'000;

/// Gives a test's next phase the whole of --test-budget. Between tests there is no limit.
void open_test_budget();
void close_test_budget();

/// False if the budget is spent. The first time, that is reported as a gap at `stack`. Thread-safe.
bool spend_on_test(uint64_t instructions, binary::HostStack stack);

}  // namespace wg::device
