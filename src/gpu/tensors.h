// The tensors of a caching allocator on a GPU. preload/pytorch/caching_allocator.cpp explains the scheme.
//
// Each tensor gets a guarded slot, and the segments that the allocator keeps its books in give up their memory. Without
// slots, a tensor stays in its block and is only noted there.
#pragma once

#include <span>

#include "gpu/hooked_call.h"

namespace wg::gpu {

constexpr const char* kAllocatorCall = "the allocator";

// Most tensors need nothing of the driver or the model. These take the device lock, and give 0 or false for the others.

Address place_tensor_at_once(int device, uint64_t bytes, CUstream stream, binary::HostStack stack);
bool free_tensor_at_once(Address at, CUstream stream, binary::HostStack stack);

/// 0 if the device is full.
Address place_tensor(HookedCall& hooked, int device, Address block, uint64_t bytes, CUstream stream);
/// The tensor's own stream comes first.
void free_tensor(HookedCall& hooked, Address at, std::span<void* const> streams);
/// No tensor of the new segment will be anywhere but where `place_tensor` says.
void hollow_out(HookedCall& hooked, Address segment);

}  // namespace wg::gpu
