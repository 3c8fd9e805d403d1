// The functions of MPI whose use of device memory is not followed.
#pragma once

#include <string_view>
#include <vector>

#include "preload/mpi/library.h"

namespace wg::preload::mpi {

/// Makes the call. If one of the parameters whose digits are in `buffers` is device memory, the run is incomplete, and
/// the message ends with `circumstance`.
int pass_unchecked(std::string_view buffers, std::string_view circumstance, const Function& function, Words& words);

void add_unchecked(std::vector<Function>& functions);

}  // namespace wg::preload::mpi
