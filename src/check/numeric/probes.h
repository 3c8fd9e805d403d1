// Makes kernels tell the numeric check of what the engine's own handlers do not notice: integers that overflow, and
// matrix products that do.
#pragma once

namespace wg::check {

/// For all kernels that are compiled from now on.
void add_numeric_probes();
/// The same for --predict-overflow: each access reports an address that larger arrays would make wrap.
void add_overflow_predictions();

}  // namespace wg::check
