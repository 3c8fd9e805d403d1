// cuGetProcAddress.
#include <algorithm>
#include <cstdint>

#include "preload/driver/table.h"

namespace wg::preload::driver {
namespace {

/// The version that brought per-thread default streams.
constexpr int kFirstPerThread = 7000;

/// Gives the newest form that `version` knows. A name that is not found is an answer, and no failure.
int find_address(const char* name, void** function, int version, uint64_t flags,
                 CUdriverProcAddressQueryResult* status) {
  // Callers pass the version of their headers, and any CUDA 13 program may run on a CUDA 13 driver.
  if (name == nullptr || function == nullptr || version / 1000 > calls::kPosedVersion / 1000 ||
      flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
    return result_of(Status::kInvalidValue);
  CUdriverProcAddressQueryResult found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  *function = nullptr;
  for (const calls::Row* row : calls::driver_forms_of(name)) {
    if (row->version > calls::kPosedVersion) continue;  // so the caller gets an older form, or takes its other way
    const bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM && !row->twin.empty();
    if (std::max(row->version, per_thread ? kFirstPerThread : 0) <= version)
      *function = calls::entry_of(*row, per_thread);
    found = *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
  }
  if (status != nullptr) *status = found;
  return result_of(Status::kSuccess);
}

}  // namespace

void add_addresses(Table& table) {
  table.add("cuGetProcAddress_v2", find_address);
  table.add("cuGetProcAddress", [](const char* name, void** function, int version, uint64_t flags) {
    const int result = find_address(name, function, version, flags, nullptr);
    return result == CUDA_SUCCESS && *function == nullptr ? result_of(Status::kNotFound) : result;
  });
}

}  // namespace wg::preload::driver
