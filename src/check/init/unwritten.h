// What a report says of undefined bytes of global memory that have no origin yet.
#pragma once

#include <cstdint>

#include "memory/allocation.h"
#include "report/finding.h"

namespace wg::check {

/// Whether the byte is undefined because another allocation has overwritten it. See Loss.
bool is_lost(memory::Allocation& allocation, uint64_t offset);

/// Sets the origin of lost bytes apart from that of the same allocation's never-written ones.
inline constexpr uint64_t kLostKey = uint64_t{1} << 63;

/// The message is a phrase that names the bytes.
report::Finding describe_unwritten(memory::Allocation& allocation, bool lost);

}  // namespace wg::check
