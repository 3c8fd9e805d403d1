// Makes the program's MPI a CUDA-aware one, whose uses of CUDA's memory are checked.
#pragma once

#include "preload/loaded_object.h"

namespace wg::preload::mpi {

/// Call it for every object, before its constructors run.
void interpose(const LoadedObject& object);

}  // namespace wg::preload::mpi
