// Giving memory to other processes. memory/imports.h has their side.
//
// Memory is private until it is exported, and its bytes then move into a SharedRegion. That is done between two slices
// of work, and waits for no task to end: a kernel may be spinning until the other process has the memory.
#pragma once

#include "device/memory/imports.h"
#include "device/memory/pool.h"
#include "device/memory/virtual_memory.h"
#include "device/model/call.h"
#include "memory/allocation.h"

namespace wg::device {

/// Whether `export_allocation` takes it: plain device memory of this process.
bool is_exportable(memory::Allocation& allocation);
/// `at` may be anywhere in the allocation.
MemoryHandle export_allocation(Call& call, Address at);
MemoryHandle export_from_pool(Call& call, Address at);

// These return a new file descriptor.
int export_physical(PhysicalMemory& memory);
int export_pool(MemoryPool& pool);

/// Tells the importers, if it has any.
void end_export(const memory::Allocation& allocation, const memory::Origin& free);

}  // namespace wg::device
