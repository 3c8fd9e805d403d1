// The sends, receives and collectives of MPI, as accesses by the host.
#pragma once

#include <vector>

#include "preload/mpi/library.h"

namespace wg::preload::mpi {

void add_transfers(std::vector<Function>& functions);

}  // namespace wg::preload::mpi
