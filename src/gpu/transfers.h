// Copies and fills on a GPU. Their bytes are known exactly. A place with no base is a CUDA array.
#pragma once

#include <span>

#include "device/model/work.h"
#include "device/queue/transfer.h"
#include "gpu/driver.h"
#include "gpu/hooked_call.h"
#include "gpu/ordering.h"

namespace wg::gpu {

using memory::Address;

device::CopyWork linear_copy(Address to, Address from, uint64_t bytes);
device::CopyWork copy_work(const CUDA_MEMCPY2D& copy);
device::CopyWork copy_work(const CUDA_MEMCPY3D& copy);
device::CopyWork copy_work(const CUDA_MEMCPY3D_PEER& copy);
device::FillWork fill_work(const CUDA_MEMSET_NODE_PARAMS& fill);

// These answer the call, or pass it on. A synchronous call has no stream.

void copy(HookedCall& hooked, std::span<const device::CopyWork> copies, std::optional<CUstream> stream);
/// cuMemcpyPeer, which is ordered with the default streams of both contexts too.
void copy_between(HookedCall& hooked, const device::CopyWork& work);
void fill(HookedCall& hooked, const device::FillWork& work, std::optional<CUstream> stream);

// For the nodes of a graph. A range that is out of bounds or freed is reported.

NamedWork mirror_copy(HookedCall& hooked, device::Submission& submission, const device::CopyWork& work);
NamedWork mirror_fill(HookedCall& hooked, device::Submission& submission, const device::FillWork& work);

}  // namespace wg::gpu
