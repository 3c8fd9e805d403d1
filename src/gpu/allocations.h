// Allocating and freeing on a GPU. Device memory comes from our slots; other kinds are the driver's, and only noted.
#pragma once

#include "gpu/buffer.h"
#include "gpu/driver.h"
#include "gpu/hooked_call.h"

namespace wg::gpu {

// These answer the call, or pass it on.

void allocate(HookedCall& hooked, CUdeviceptr* result, uint64_t bytes);
/// A null `pool` is the device's current one.
void allocate_async(HookedCall& hooked, CUdeviceptr* result, uint64_t bytes, CUmemoryPool pool, CUstream stream);
void free_device(HookedCall& hooked, Address at);
void free_async(HookedCall& hooked, Address at, CUstream stream);

/// Gives a new tenant a slot with canaries, for work in the stream. Null if the device is full.
Slot* take_slot_in(HookedCall& hooked, const GpuStream& stream, uint64_t bytes);
/// The same for a framework, in the stretch that is going on. Null if that would take a call of the driver.
Slot* take_slot_at_once(GpuContext& context, const check::Command& stretch, uint64_t bytes, const char* call,
                        binary::HostStack stack);
/// The model has freed it, so its slot may be used again.
void retire(HookedCall& hooked, const memory::Allocation& allocation);

/// Notes memory that the driver has placed. Only that which is `freeable` may be given to the calls above.
memory::Allocation* note_allocation(HookedCall& hooked, memory::Kind kind, Address at, uint64_t bytes,
                                    bool freeable = false);
/// The driver is about to take back all such memory that starts in the range.
void forget_allocations(HookedCall& hooked, Address at, uint64_t bytes = 1);
/// The context has ended, and its memory with it.
void free_memory_of(HookedCall& hooked, GpuContext& context);

/// The live allocation around `at`, if it is in one of our slots.
memory::Allocation* guarded_allocation(HookedCall& hooked, Address at);
/// Gives the driver back the free slots of the current device.
void release_idle_slots(HookedCall& hooked);

}  // namespace wg::gpu
