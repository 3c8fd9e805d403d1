#pragma once

#include <string_view>

#include "device/model/context.h"

namespace wg::device {

/// Reports the live allocations of `context`, or of all if it is null, one finding for each place that made some.
/// `occasion` completes "still allocated when ...".
void report_leaks(const Context* context, std::string_view occasion);

}  // namespace wg::device
