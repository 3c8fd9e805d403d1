#include "preload/mpi/library.h"

#include "device/host/entry.h"

namespace wg::preload::mpi {

bool Function::in_model(FunctionRef<void(device::Call&)> body) const {
  const device::EntryPoint entry{.name = name.c_str(), .status_name = [](device::Status) { return "MPI_ERR_BUFFER"; }};
  return device::run_call(entry, body) == device::Status::kSuccess;
}

}  // namespace wg::preload::mpi
