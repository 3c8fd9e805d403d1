// Remembers where the loads that steer a kernel have read, so that a finding can name who wrote those bytes.
// engine/passes/provenance.h picks the loads, and common/write_log.h knows the writers.
#pragma once

#include <vector>

#include "engine/simt/threads.h"
#include "memory/address_space.h"

namespace wg::check {

/// The loads that the lane's address for this access is computed from, each with the last writer of what it read.
std::vector<report::Site> sources_of_address(const memory::AddressSpace& memory, const engine::Frame& frame,
                                             const engine::Instr& access, unsigned lane);

}  // namespace wg::check
