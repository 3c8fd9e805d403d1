// cudaIpcGetMemHandle and its kin, for memory in slots.
//
// The driver shares such memory only as a file descriptor. So the handle names a local socket of the exporting process,
// from which a process of the same user gets that descriptor. The importer must run under warpgrind too.
#pragma once

#include "gpu/hooked_call.h"

namespace wg::gpu {

/// Nothing unless `at` is in a live tenant. Throws Unsupported.
std::optional<CUipcMemHandle> export_tenant(Address at);

// These answer the call if the handle or the address is ours.

void import_memory(HookedCall& hooked, CUdeviceptr* result, const CUipcMemHandle& handle);
void close_import(HookedCall& hooked, Address at);

}  // namespace wg::gpu
