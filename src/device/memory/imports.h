// Allocations of other processes that this one has opened. Each is an allocation here too, with the same bounds, and
// ends when it is closed or when its owner frees it or exits.
#pragma once

#include <cstdint>

#include "device/memory/pool.h"
#include "device/memory/process_file.h"
#include "device/model/call.h"
#include "memory/allocation.h"

namespace wg::device {

/// What a cudaIpcMemHandle_t or a cudaMemPoolPtrExportData holds.
struct MemoryHandle {
  Piece region;
  uint64_t first = 0, bytes = 0;  // the allocation's part of the region
  Piece pool;                     // the pool's region, if it is from an exported pool
};

/// For the current context. If that has it open already, this counts one more use.
Address open_import(Call& call, const MemoryHandle& handle);
/// Counts one use less. Returns the allocation if that was the last, and the caller must now free it.
memory::Allocation* drop_import(Call& call, Address at);

MemoryPool& import_pool(Call& call, int descriptor);
/// The program frees it like any of a pool's allocations.
Address import_from_pool(Call& call, MemoryPool& pool, const MemoryHandle& handle);

/// This process is freeing the allocation, which need not be an import.
void forget_import(const memory::Allocation& allocation);
/// Ends the imports whose owners have freed them or exited.
void end_orphaned_imports();

}  // namespace wg::device
