// The tensors of a caching allocator on a GPU. preload/pytorch/caching_allocator.cpp explains the scheme.
//
// Each tensor gets a guarded slot, and the segments that the allocator keeps its books in give up their memory. Without
// slots, a tensor stays in its block and is only noted there.
#pragma once

#include <span>

#include "gpu/hooked_call.h"

namespace wg::gpu {

/// 0 if the device is full.
Address place_tensor(HookedCall& hooked, int device, Address block, uint64_t bytes, CUstream stream);
/// The tensor's own stream comes first. `stack` is empty if the free is made now.
void free_tensor(HookedCall& hooked, Address at, std::span<void* const> streams, binary::HostStack stack);
/// No tensor of the new segment will be anywhere but where `place_tensor` says.
void hollow_out(HookedCall& hooked, Address segment);

}  // namespace wg::gpu
