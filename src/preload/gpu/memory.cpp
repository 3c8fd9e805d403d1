// Allocations, and the questions about them that must be answered as if the driver had made them.
#include <algorithm>

#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/memory/pool.h"
#include "device/model/devices.h"
#include "gpu/allocations.h"
#include "gpu/hooked_call.h"
#include "gpu/ordering.h"
#include "preload/gpu/table.h"

namespace wg::preload::on_gpu {
namespace {

using memory::Address;
using memory::Kind;

void allocate_pitched(HookedCall& hooked, CUdeviceptr* result, size_t* pitch, size_t width, size_t height,
                      unsigned element) {
  const uint64_t step = device::pitch_for(width);
  uint64_t bytes = 0;
  const gpu::GpuContext* context = hooked.context();
  if (pitch == nullptr || (element != 4 && element != 8 && element != 16) ||
      __builtin_mul_overflow(step, height, &bytes) || context == nullptr || !context->device.slots || bytes == 0)
    return;
  *pitch = step;
  gpu::allocate(hooked, result, bytes);
}

void allocate_async(HookedCall& hooked, CUdeviceptr* result, size_t bytes, CUstream stream) {
  gpu::allocate_async(hooked, result, bytes, nullptr, stream);
}

void allocate_managed(HookedCall& hooked, CUdeviceptr* result, size_t bytes) {
  if (hooked.pass()) gpu::note_allocation(hooked, Kind::kManaged, *result, bytes, true);
}

void allocate_host(HookedCall& hooked, void** result, size_t bytes) {
  if (hooked.pass()) gpu::note_allocation(hooked, Kind::kPinned, reinterpret_cast<Address>(*result), bytes);
}

void register_host(HookedCall& hooked, Address at, size_t bytes) {
  if (hooked.pass()) gpu::note_allocation(hooked, Kind::kRegistered, at, bytes);
}

void free_host(HookedCall& hooked, Address at) {
  gpu::forget_allocations(hooked, at);
  if (hooked.pass() && at != 0) gpu::assume_synchronised();
}

void free_array(HookedCall& hooked) {
  if (hooked.pass()) gpu::assume_synchronised();
}

/// A prefetch changes no byte, but like any work it makes the default stream and the blocking ones wait for each other.
template <class... Before>
void prefetch(HookedCall& hooked, Before... /*before*/, CUstream stream) {
  gpu::take_place_in(hooked, stream);
}

void map(HookedCall& hooked, CUdeviceptr at, size_t bytes) {
  if (hooked.pass()) gpu::note_allocation(hooked, Kind::kDevice, at, bytes);
}

/// The program's own mappings compete with the free slots.
void create_memory(HookedCall& hooked) {
  if (hooked.pass() || hooked.result() != CUDA_ERROR_OUT_OF_MEMORY) return;
  gpu::release_idle_slots(hooked);
  hooked.pass();
}

void get_info(HookedCall& hooked, size_t* free) {
  const gpu::GpuContext* context = hooked.context();
  if (hooked.pass() && free != nullptr && context != nullptr && context->device.slots)
    *free += context->device.slots->idle_bytes();
}

void get_range(HookedCall& hooked, CUdeviceptr* base, size_t* size, CUdeviceptr at) {
  const memory::Allocation* allocation = hooked.pass() ? gpu::guarded_allocation(hooked, at) : nullptr;
  if (allocation != nullptr && base != nullptr) *base = allocation->base;
  if (allocation != nullptr && size != nullptr) *size = allocation->size;
}

void get_attributes(HookedCall& hooked, unsigned count, const CUpointer_attribute* which, void* const* answers,
                    CUdeviceptr at) {
  memory::Allocation* allocation = hooked.pass() ? gpu::guarded_allocation(hooked, at) : nullptr;
  for (unsigned index = 0; allocation != nullptr && index < count; ++index) {
    if (which[index] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
      *static_cast<Address*>(answers[index]) = allocation->base;
    if (which[index] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *static_cast<size_t*>(answers[index]) = allocation->size;
    for (const gpu::GpuContext& context : hooked.mirror.all_contexts) {
      if (which[index] == CU_POINTER_ATTRIBUTE_CONTEXT && device::belongs_to(*allocation, context.model))
        *static_cast<CUcontext*>(answers[index]) = context.real;
    }
  }
}

void get_attribute(HookedCall& hooked, void* answer, CUpointer_attribute which, CUdeviceptr at) {
  get_attributes(hooked, 1, &which, &answer, at);
}

// Pools. What is taken from a plain one comes from the slots, and counts as the default pool's.

void create_pool(HookedCall& hooked, CUmemoryPool* pool, const CUmemPoolProps* properties) {
  if (hooked.pass() && properties->handleTypes == CU_MEM_HANDLE_TYPE_NONE &&
      properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
      properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
    hooked.mirror.plain_pools[*pool] = properties->location.id;
}

void destroy_pool(HookedCall& hooked, CUmemoryPool pool) { hooked.mirror.plain_pools.erase(pool); }

gpu::GpuDevice* guarded_owner(HookedCall& hooked, CUmemoryPool pool) {
  hooked.context();
  const auto own = hooked.mirror.plain_pools.find(pool);
  for (auto& [ordinal, device] : hooked.mirror.devices) {
    if (device.slots &&
        (pool == device.default_pool || (own != hooked.mirror.plain_pools.end() && own->second == ordinal)))
      return &device;
  }
  return nullptr;
}

device::MemoryPool* counter_of(HookedCall& hooked, CUmemoryPool pool, CUmemPool_attribute which) {
  const gpu::GpuDevice* owner = which >= CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ? guarded_owner(hooked, pool) : nullptr;
  return owner != nullptr && pool == owner->default_pool
             ? pools_of(device::device_at(owner->ordinal)).default_pool.get()
             : nullptr;
}

void get_pool_attribute(HookedCall& hooked, CUmemoryPool pool, CUmemPool_attribute which, void* value) {
  const device::MemoryPool* counter = hooked.pass() ? counter_of(hooked, pool, which) : nullptr;
  if (counter == nullptr) return;
  uint64_t ours = 0;
  counter->get_attribute(which, &ours);
  *static_cast<uint64_t*>(value) += ours;
}

void set_pool_attribute(HookedCall& hooked, CUmemoryPool pool, CUmemPool_attribute which, const void* value) {
  if (device::MemoryPool* counter = hooked.pass() ? counter_of(hooked, pool, which) : nullptr)
    counter->set_attribute(which, value);
}

void set_pool_access(HookedCall& hooked, CUmemoryPool pool, const CUmemAccessDesc* accesses, size_t count) {
  const gpu::GpuDevice* owner = hooked.pass() ? guarded_owner(hooked, pool) : nullptr;
  for (const CUmemAccessDesc& access : std::span(accesses, owner != nullptr ? count : 0)) {
    if (access.location.type == CU_MEM_LOCATION_TYPE_DEVICE && access.flags != 0)
      owner->slots->share_with(access.location.id);
  }
}

void trim_pool(HookedCall& hooked) { gpu::release_idle_slots(hooked); }

}  // namespace

void add_memory(Table& table) {
  table.add("cuMemAlloc_v2", gpu::allocate);
  table.add("cuMemAllocPitch_v2", allocate_pitched);
  table.add("cuMemAllocAsync", allocate_async);
  table.add("cuMemAllocFromPoolAsync", gpu::allocate_async);
  table.add("cuMemFree_v2", gpu::free_device);
  table.add("cuMemFreeAsync", gpu::free_async);
  table.add("cuMemAllocManaged", allocate_managed);
  table.add({"cuMemAllocHost_v2", "cuMemHostAlloc"}, allocate_host);
  table.add({"cuMemHostRegister", "cuMemHostRegister_v2"}, register_host);
  table.add({"cuMemFreeHost", "cuMemHostUnregister"}, free_host);
  table.add({"cuArrayDestroy", "cuMipmappedArrayDestroy"}, free_array);
  table.add("cuMemPrefetchAsync", prefetch<Address, size_t, CUdevice>);
  table.add("cuMemPrefetchAsync_v2", prefetch<Address, size_t, CUmemLocation, unsigned>);
  table.add("cuMemPrefetchBatchAsync", prefetch<void*, void*, size_t, void*, void*, size_t, uint64_t>);
  table.add("cuStreamAttachMemAsync", gpu::take_place_in);
  table.add("cuMemMap", map);
  table.add("cuMemUnmap", gpu::forget_allocations);
  table.add("cuMemCreate", create_memory);
  table.add("cuMemGetInfo_v2", get_info);
  table.add("cuMemGetAddressRange_v2", get_range);
  table.add("cuPointerGetAttributes", get_attributes);
  table.add("cuPointerGetAttribute", get_attribute);
  table.add("cuMemPoolCreate", create_pool);
  table.add("cuMemPoolDestroy", destroy_pool);
  table.add("cuMemPoolGetAttribute", get_pool_attribute);
  table.add("cuMemPoolSetAttribute", set_pool_attribute);
  table.add("cuMemPoolSetAccess", set_pool_access);
  table.add("cuMemPoolTrimTo", trim_pool);
}

}  // namespace wg::preload::on_gpu
