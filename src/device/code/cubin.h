#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "binary/bytes.h"

namespace wg::device {

/// Adds the registers per thread of each kernel, by name, from the cubin's table of attributes. PTX does not say how
/// many a kernel takes, and that decides whether a launch fits. Throws InputError.
void read_register_counts(binary::Bytes cubin, std::unordered_map<std::string, uint32_t>& counts);

/// What its PTX should be built for, such as "80" or "90a", from its ELF header. Throws InputError.
std::string target_of_cubin(binary::Bytes cubin);

}  // namespace wg::device
