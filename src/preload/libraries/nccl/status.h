// The values of ncclResult_t that the model has no status for.
#pragma once

#include "preload/libraries/statuses.h"
#include "support/error.h"

namespace wg::preload::libraries::nccl {

constexpr device::Status kSystemError = own_status(2), kInvalidUsage = own_status(5), kRemoteError = own_status(6);

}  // namespace wg::preload::libraries::nccl
