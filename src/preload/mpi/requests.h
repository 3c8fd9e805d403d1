// The transfers that outlast the call which made them, and the functions that start and complete those.
#pragma once

#include <memory>
#include <vector>

#include "device/host/host_transfer.h"
#include "preload/mpi/library.h"

namespace wg::preload::mpi {

/// A call has just written the transfer's request to the address `variable`.
void remember_request(Word variable, std::shared_ptr<device::HostTransfer> transfer, bool persistent);

void add_completions(std::vector<Function>& functions);

}  // namespace wg::preload::mpi
