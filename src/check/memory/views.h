// Bounds copies, fills and routines by the arrays that their call was given. views.cpp does that for kernels too.
#pragma once

#include <optional>
#include <span>

#include "check/common/intent.h"
#include "check/stream/history.h"

namespace wg::check {

/// The error, if the bytes do not lie within one of the whole arrays that share their allocation. Its message lacks a
/// subject and a verb, and its sites lack the access.
std::optional<report::Finding> leaves_its_array(std::span<const View> views, const memory::Allocation& allocation,
                                                const MemorySpan& span);

}  // namespace wg::check
