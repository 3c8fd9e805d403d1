// What the check of NaNs must ask about a product whose registers mix several formats.
#pragma once

#include "engine/simt/context.h"

namespace wg::engine::matrix {

/// For an mma whose Detail::source_type is kUe8m0, which stands for all with such scales: whether A, B and the scales
/// that it selects hold no NaN and no infinity.
bool has_finite_factors(const Context& context, const Instr& mma);

}  // namespace wg::engine::matrix
