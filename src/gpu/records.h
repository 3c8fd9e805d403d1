// The model's records of allocations on a GPU.
//
// A tensor gets its record only when something needs that. Until then all that is known of it is in its slot. So
// whoever asks the model about an address first calls `bring_up_to_date`.
#pragma once

#include "gpu/buffer.h"
#include "gpu/hooked_call.h"

namespace wg::gpu {

/// For memory that the driver has placed.
memory::Allocation& add_record(HookedCall& hooked, GpuContext& context, memory::Kind kind, Address at, uint64_t bytes);
/// For the slot's latest tenant.
memory::Allocation& add_record(HookedCall& hooked, GpuContext& context, Slot& slot);
/// The slot is about to get a new tenant.
void drop_record(Slot& slot);

/// Tells the model all that has happened to the allocation at `at`.
void bring_up_to_date(HookedCall& hooked, Address at);
/// Gives every live tenant a record.
void record_all(HookedCall& hooked);
/// The record that `at` belongs to or has strayed from, or null. It stays in place until the call ends.
memory::Allocation* find_record(HookedCall& hooked, Address at);

}  // namespace wg::gpu
