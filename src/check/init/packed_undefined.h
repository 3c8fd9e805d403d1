// Which elements of an array are undefined, and how they came to be, as text that another process can take in.
#pragma once

#include <string>
#include <string_view>

#include "check/common/host_use.h"
#include "check/init/origins.h"

namespace wg::check {

/// Empty if all are defined. `handed_on` ends each story.
std::string pack_undefined(Range elements, uint32_t element_bytes, FunctionRef<report::Site()> handed_on,
                           const Origins& origins);

/// Makes those bytes of `to` undefined that were so in the packed array, from its byte `from` on. Leaves the rest
/// alone.
void unpack_undefined(std::string_view packed, uint64_t from, Range to, bool is_computed, Origins& origins);

}  // namespace wg::check
