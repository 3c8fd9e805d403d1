// Allocating. deallocation.h has the other end.
#pragma once

#include "check/stream/command.h"
#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/work.h"
#include "memory/allocation.h"

namespace wg::device {

/// Device, managed or pinned memory of the current context. `bytes` is not 0. Throws kOutOfMemory.
memory::Allocation& allocate(Call& call, memory::Kind kind, uint64_t bytes, unsigned flags = 0);
/// Memory that belongs to no context yet. Only device memory is charged. Throws kOutOfMemory.
memory::Allocation& charge_and_allocate(Call& call, Device& device, memory::Kind kind, uint64_t bytes);
/// Takes `bytes` from the device's memory with no allocation. Throws kOutOfMemory.
void charge(Device& device, uint64_t bytes);
uint64_t free_bytes(const Device& device);
uint64_t pitch_for(uint64_t width_bytes);

void register_host(Call& call, void* start, uint64_t bytes, unsigned flags);

/// The live allocation that holds the byte at `at`, or null. It stays in place until the call ends.
memory::Allocation* allocation_at(Call& call, Address at);

/// Whether the context's flags or the pointer's attribute ask that cudaMemcpy and cudaMemset always wait.
bool has_synchronous_operations(Call& call, const Context& context, Address at);
/// Throws if a kernel's `malloc` made any of this memory, which the host's copies cannot reach.
void forbid_kernel_heap(Call& call, std::initializer_list<Address> addresses);

}  // namespace wg::device
