#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/memory/managed_hints.h"
#include "device/memory/pool.h"
#include "device/model/architecture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/run.h"
#include "device/queue/frees.h"
#include "device/queue/prefetch.h"
#include "device/queue/stream_memory.h"
#include "preload/cudart/convert.h"
#include "support/error.h"

namespace wg::preload::cudart {
namespace {

using device::MemoryPool;
using memory::Kind;

void allocate(Call& call, void** result, Kind kind, size_t bytes, unsigned flags = 0) {
  call.context();
  deref(result) = nullptr;
  if (bytes != 0) *result = pointer_to(device::allocate(call, kind, bytes, flags).base);
}

size_t allocate_rows(Call& call, void** result, size_t width, size_t height, size_t depth) {
  const size_t pitch = height == 0 || depth == 0 ? 0 : device::pitch_for(width);
  size_t bytes = 0;
  const bool overflows = __builtin_mul_overflow(pitch, height, &bytes) || __builtin_mul_overflow(bytes, depth, &bytes);
  require(!overflows && width <= device::kLargestPitch, "the size is beyond any device's memory", Status::kOutOfMemory);
  allocate(call, result, Kind::kDevice, bytes);
  return pitch;
}

memory::Allocation& pinned_at(Call& call, const void* pointer) {
  call.context();
  memory::Allocation* allocation = device::allocation_at(call, address_of(pointer));
  require(allocation != nullptr && (allocation->kind == Kind::kPinned || allocation->kind == Kind::kRegistered),
          "the pointer is not to pinned or registered memory");
  return *allocation;
}

void describe_pointer(Call& call, cudaPointerAttributes* result, void* pointer) {
  const memory::Allocation* allocation = device::allocation_at(call, address_of(pointer));
  cudaPointerAttributes& is = deref(result);  // field by field, since CUDA 13 made it longer
  is.type = allocation == nullptr                ? cudaMemoryTypeUnregistered
            : allocation->kind == Kind::kManaged ? cudaMemoryTypeManaged
            : allocation->host_visible()         ? cudaMemoryTypeHost
                                                 : cudaMemoryTypeDevice;
  is.device = allocation != nullptr ? allocation->device : cudaInvalidDeviceId;
  is.devicePointer = allocation != nullptr ? pointer : nullptr;
  is.hostPointer = is.type != cudaMemoryTypeDevice ? pointer : nullptr;
}

/// The driver frees memory on a thread that has no context, since the pointer says which it is.
Call& in_context_of(Call& call, Address at) {
  memory::Allocation* allocation = call.thread.contexts.empty() ? device::allocation_at(call, at) : nullptr;
  if (allocation == nullptr) return call;
  const std::shared_ptr<device::Context>& context = device::details_of(*allocation).context;
  call.imply(context ? *context : *device::device_at(allocation->device).primary);
  return call;
}

void add_allocation(Table& table) {
  table.add("cudaMalloc",
            [](Call& call, void** result, size_t bytes) { allocate(call, result, Kind::kDevice, bytes); });
  table.add("cudaMallocHost",
            [](Call& call, void** result, size_t bytes) { allocate(call, result, Kind::kPinned, bytes); });
  table.add("cudaHostAlloc", [](Call& call, void** result, size_t bytes, unsigned flags) {
    require(flags < 2 * cudaHostAllocWriteCombined, "the flags are not those of pinned memory");
    allocate(call, result, Kind::kPinned, bytes, flags);
  });
  table.add("cudaMallocManaged", [](Call& call, void** result, size_t bytes, unsigned flags) {
    require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost, "the flags are not those of managed memory");
    allocate(call, result, Kind::kManaged, bytes, flags);
  });
  table.add("cudaMallocPitch", [](Call& call, void** result, size_t* pitch, size_t width, size_t height) {
    deref(pitch);
    *pitch = allocate_rows(call, result, width, height, 1);
  });
  table.add("cudaMalloc3D", [](Call& call, cudaPitchedPtr* result, cudaExtent extent) {
    deref(result) = {.xsize = extent.width, .ysize = extent.height};
    result->pitch = allocate_rows(call, &result->ptr, extent.width, extent.height, extent.depth);
  });
  table.add("cudaFree", [](Call& call, Address at) { device::free_device(in_context_of(call, at), at); });
  table.add("cudaFreeHost", [](Call& call, Address at) { device::free_host(in_context_of(call, at), at); });
  table.add("cudaHostRegister", [](Call& call, void* start, size_t bytes, unsigned flags) {
    device::register_host(call, start, bytes, flags);
  });
  table.add("cudaHostUnregister", [](Call& call, Address at) { device::unregister_host(call, at); });
}

void add_queries(Table& table) {
  table.add("cudaMemGetInfo", [](Call& call, size_t* available, size_t* total) {
    set_optional(available, device::free_bytes(call.context().device));
    set_optional(total, device::posed_architecture().memory_bytes);
  });
  table.add("cudaHostGetDevicePointer", [](Call& call, void** result, void* pointer, unsigned flags) {
    require(flags == 0, "the flags must be 0");
    pinned_at(call, pointer);
    deref(result) = pointer;
  });
  table.add("cudaHostGetFlags", [](Call& call, unsigned* flags, void* pointer) {
    deref(flags) = device::details_of(pinned_at(call, pointer)).flags | cudaHostAllocMapped;
  });
  table.add("cudaPointerGetAttributes",
            [](Call& call, cudaPointerAttributes* result, void* pointer) { describe_pointer(call, result, pointer); });
  table.add("cudaGetSymbolAddress",
            [](Call& call, Address* at, const void* symbol) { deref(at) = variable_of(call, symbol).base; });
  table.add("cudaGetSymbolSize",
            [](Call& call, size_t* bytes, const void* symbol) { deref(bytes) = variable_of(call, symbol).size; });
}

void add_managed(Table& table) {
  table.add(in_12("cudaMemAdvise"), [](Call& call, Address at, size_t bytes, int advice, int ordinal) {
    device::advise(call, at, bytes, advice, ordinal);
  });
  table.add({"cudaMemAdvise_v2", in_13("cudaMemAdvise")}, [](Call& call, Address at, size_t bytes, int advice,
                                                             cudaMemLocation location) {
    const bool has_location = advice == cudaMemAdviseSetPreferredLocation || advice >= cudaMemAdviseSetAccessedBy;
    device::advise(call, at, bytes, advice, has_location ? location_of(location) : cudaCpuDeviceId);
  });
  table.add(in_12("cudaMemPrefetchAsync"), [](Call& call, Address at, size_t bytes, int ordinal, cudaStream_t stream) {
    device::prefetch(call, call.stream(stream), at, bytes, ordinal);
  });
  table.add({"cudaMemPrefetchAsync_v2", in_13("cudaMemPrefetchAsync")},
            [](Call& call, Address at, size_t bytes, cudaMemLocation location, unsigned flags, cudaStream_t stream) {
              require(flags == 0, "the flags must be 0");
              device::prefetch(call, call.stream(stream), at, bytes, location_of(location));
            });
  table.add("cudaMemPrefetchBatchAsync", [](Call& call, const Address* starts, const size_t* sizes, size_t count,
                                            const cudaMemLocation* locations, const size_t* firsts,
                                            size_t location_count, uint64_t flags, cudaStream_t stream) {
    require(starts != nullptr && sizes != nullptr && locations != nullptr && flags == 0, "an argument is not valid");
    require(location_count != 0 && deref(firsts) == 0, "the first location must apply from the first range");
    for (size_t index = 0, which = 0; index < count; ++index) {
      while (which + 1 < location_count && firsts[which + 1] <= index) ++which;
      device::prefetch(call, call.stream(stream), starts[index], sizes[index], location_of(locations[which]));
    }
  });
  table.add("cudaStreamAttachMemAsync", [](Call& call, cudaStream_t stream, Address at, size_t bytes, unsigned flags) {
    device::attach(call, call.stream(stream), at, bytes, flags);
  });
  table.add("cudaMemRangeGetAttribute",
            [](Call& call, void* value, size_t value_bytes, int which, Address at, size_t bytes) {
              device::range_attribute(call, at, bytes, which, value, value_bytes);
            });
  table.add("cudaMemRangeGetAttributes", [](Call& call, void** values, const size_t* sizes, const int* which,
                                            size_t count, Address at, size_t bytes) {
    require(values != nullptr && sizes != nullptr && which != nullptr, "a pointer argument is null");
    for (size_t index = 0; index < count; ++index)
      device::range_attribute(call, at, bytes, which[index], values[index], sizes[index]);
  });
}

device::Device& device_for_pools(const cudaMemLocation* location, int type) {
  const int ordinal = location_of(deref(location));
  if (ordinal < 0 || type != cudaMemAllocationTypePinned)
    throw Unsupported("only a device has a default or current pool");
  return device::device_at(ordinal);
}

void set_current_pool(Call& call, device::Device& device, cudaMemPool_t handle) {
  auto& pool = call.handles.get<MemoryPool>(handle);
  require(!pool.on_host && pool.device == device.ordinal, "the pool belongs to another device");
  pool.require_own();
  pools_of(device).current_pool = share(pool);
}

void create_pool(Call& call, device::Handle* result, const cudaMemPoolProps& properties) {
  deref(result);
  const bool exportable = properties.handleTypes != cudaMemHandleTypeNone;
  if (exportable) require_descriptor_type(properties.handleTypes);
  if (properties.allocType > cudaMemAllocationTypePinned)
    throw Unsupported("pools of managed memory are not supported");
  require(properties.allocType == cudaMemAllocationTypePinned, "the allocation type is not valid");
  const int ordinal = location_of(properties.location);
  if (exportable && ordinal < 0) throw Unsupported("pools of host memory cannot be shared with other processes");
  // maxSize, which headers before CUDA 12.2 call reserved.
  const size_t most_bytes = *reinterpret_cast<const size_t*>(&properties.win32SecurityAttributes + 1);
  auto& pool =
      call.handles.make<MemoryPool>(ordinal < 0 ? 0 : device::device_at(ordinal).ordinal, ordinal < 0, most_bytes);
  if (exportable) pool.sharing = MemoryPool::Sharing::kExportable;
  *result = pool.handle();
}

void add_pools(Table& table) {
  using device::Handle;
  table.add("cudaMallocAsync", [](Call& call, Address* at, size_t bytes, cudaStream_t stream) {
    deref(at) = 0;
    *at = device::allocate_async(call, call.stream(stream), bytes);
  });
  table.add("cudaMallocFromPoolAsync",
            [](Call& call, Address* at, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
              deref(at) = 0;
              *at = device::allocate_async(call, call.stream(stream), bytes, &call.handles.get<MemoryPool>(pool));
            });
  table.add("cudaFreeAsync",
            [](Call& call, Address at, cudaStream_t stream) { device::free_async(call, call.stream(stream), at); });
  table.add("cudaMemPoolCreate", [](Call& call, Handle* pool, const cudaMemPoolProps* properties) {
    create_pool(call, pool, deref(properties));
  });
  table.add("cudaMemPoolDestroy",
            [](Call& call, cudaMemPool_t pool) { device::destroy_pool(call, call.handles.get<MemoryPool>(pool)); });
  table.add("cudaMemPoolTrimTo",
            [](Call& call, cudaMemPool_t pool, size_t keep) { call.handles.get<MemoryPool>(pool).trim(keep); });
  table.add("cudaMemPoolGetAttribute", [](Call& call, cudaMemPool_t pool, int which, void* value) {
    call.handles.get<MemoryPool>(pool).get_attribute(which, value);
  });
  table.add("cudaMemPoolSetAttribute", [](Call& call, cudaMemPool_t pool, int which, const void* value) {
    call.handles.get<MemoryPool>(pool).set_attribute(which, value);
  });
  table.add("cudaMemPoolSetAccess", [](Call& call, cudaMemPool_t pool, const cudaMemAccessDesc* list, size_t count) {
    for (const cudaMemAccessDesc& each : std::span(&deref(list), count)) {
      call.handles.get<MemoryPool>(pool).set_access(location_of(each.location), each.flags);
    }
  });
  table.add("cudaMemPoolGetAccess", [](Call& call, unsigned* flags, cudaMemPool_t pool,
                                       const cudaMemLocation* location) {
    deref(flags) = call.handles.get<MemoryPool>(pool).access(device::device_at(location_of(deref(location))).ordinal);
  });
  table.add("cudaDeviceGetDefaultMemPool", [](Call&, Handle* pool, int ordinal) {
    deref(pool) = pools_of(device::device_at(ordinal)).default_pool->handle();
  });
  table.add("cudaDeviceGetMemPool", [](Call&, Handle* pool, int ordinal) {
    deref(pool) = pools_of(device::device_at(ordinal)).current_pool->handle();
  });
  table.add("cudaDeviceSetMemPool", [](Call& call, int ordinal, cudaMemPool_t pool) {
    set_current_pool(call, device::device_at(ordinal), pool);
  });
  table.add("cudaMemGetDefaultMemPool", [](Call&, Handle* pool, const cudaMemLocation* location, int type) {
    deref(pool) = pools_of(device_for_pools(location, type)).default_pool->handle();
  });
  table.add("cudaMemGetMemPool", [](Call&, Handle* pool, const cudaMemLocation* location, int type) {
    deref(pool) = pools_of(device_for_pools(location, type)).current_pool->handle();
  });
  table.add("cudaMemSetMemPool", [](Call& call, const cudaMemLocation* location, int type, cudaMemPool_t pool) {
    set_current_pool(call, device_for_pools(location, type), pool);
  });
}

}  // namespace

int location_of(const cudaMemLocation& location) {
  require(location.type >= cudaMemLocationTypeDevice && location.type <= int{CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT},
          "the location's type is not valid");
  require(location.type != cudaMemLocationTypeDevice || location.id >= 0, "the location names no device",
          Status::kInvalidDevice);
  return location.type == cudaMemLocationTypeDevice ? location.id : cudaCpuDeviceId;
}

void add_memory(Table& table) {
  add_allocation(table);
  add_queries(table);
  add_managed(table);
  add_pools(table);
}

}  // namespace wg::preload::cudart
