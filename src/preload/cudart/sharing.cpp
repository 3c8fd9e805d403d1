// Memory, pools and events that are shared with other processes.
#include <cstring>

#include "device/memory/imports.h"
#include "device/queue/events.h"
#include "device/queue/exports.h"
#include "device/queue/frees.h"
#include "device/queue/shared_events.h"
#include "preload/cudart/convert.h"
#include "support/error.h"
#include "support/unaligned.h"

namespace wg::preload::cudart {
namespace {

/// Fills an opaque handle.
template <class Opaque, class Contents>
void pack(Opaque& handle, const Contents& contents) {
  static_assert(sizeof contents <= sizeof handle);
  handle = {};
  std::memcpy(handle.reserved, &contents, sizeof contents);
}

template <class Contents, class Opaque>
Contents unpack(const Opaque& handle) {
  return read_unaligned<Contents>(reinterpret_cast<const uint8_t*>(handle.reserved));
}

void add_ipc(Table& table) {
  using device::Handle;
  table.add("cudaIpcGetMemHandle", [](Call& call, cudaIpcMemHandle_t* handle, Address at) {
    pack(deref(handle), device::export_allocation(call, at));
  });
  table.add("cudaIpcOpenMemHandle", [](Call& call, Address* at, cudaIpcMemHandle_t handle, unsigned flags) {
    require(at != nullptr, "a pointer argument is null");
    require(flags == cudaIpcMemLazyEnablePeerAccess, "the flags must ask for peer access to be enabled lazily");
    *at = device::open_import(call, unpack<device::MemoryHandle>(handle));
  });
  table.add("cudaIpcCloseMemHandle", [](Call& call, Address at) { device::close_import(call, at); });
  table.add("cudaIpcGetEventHandle", [](Call& call, cudaIpcEventHandle_t* handle, Handle event) {
    pack(deref(handle), device::export_event(device::event_of(call, event)));
  });
  table.add("cudaIpcOpenEventHandle", [](Call& call, Handle* event, cudaIpcEventHandle_t handle) {
    deref(event);
    *event = device::import_event(call, unpack<device::Piece>(handle)).handle();
  });
}

void add_shared_pools(Table& table) {
  using device::Handle;
  table.add("cudaMemPoolExportToShareableHandle",
            [](Call& call, int* descriptor, Handle pool, unsigned type, unsigned flags) {
              require(descriptor != nullptr && flags == 0, "the result must have a place, and the flags be 0");
              require_descriptor_type(type);
              *descriptor = device::export_pool(call.handles.get<device::MemoryPool>(pool));
            });
  table.add("cudaMemPoolImportFromShareableHandle",
            [](Call& call, Handle* pool, int descriptor, unsigned type, unsigned flags) {
              require(pool != nullptr && flags == 0, "the result must have a place, and the flags be 0");
              require_descriptor_type(type);
              *pool = device::import_pool(call, descriptor).handle();
            });
  table.add("cudaMemPoolExportPointer", [](Call& call, cudaMemPoolPtrExportData* data, Address at) {
    pack(deref(data), device::export_from_pool(call, at));
  });
  table.add("cudaMemPoolImportPointer", [](Call& call, Address* at, Handle pool, const cudaMemPoolPtrExportData* data) {
    deref(at);
    *at = device::import_from_pool(call, call.handles.get<device::MemoryPool>(pool),
                                   unpack<device::MemoryHandle>(deref(data)));
  });
}

}  // namespace

void require_descriptor_type(unsigned type) {
  constexpr unsigned kFabric = 8;  // CU_MEM_HANDLE_TYPE_FABRIC, which the headers of CUDA 12.0 lack
  if ((type & kFabric) != 0) throw Unsupported("fabric handles are not supported, only file descriptors");
  require(type == cudaMemHandleTypePosixFileDescriptor, "the type of handle is not a file descriptor");
}

void add_sharing(Table& table) {
  add_ipc(table);
  add_shared_pools(table);
}

}  // namespace wg::preload::cudart
