// Allocations, and the questions about them that must be answered as if the driver had made them.
#include <algorithm>

#include "device/platform.h"
#include "gpu/allocations.h"
#include "gpu/ordering.h"
#include "preload/gpu/hook.h"
#include "support/error.h"

namespace wg::preload::on_gpu {
namespace {

using memory::Address;
using memory::Kind;

WG_HOOK(cuMemAlloc_v2, gpu::allocate);

void allocate_pitched(Visit& visit, CUdeviceptr* result, size_t* pitch, size_t width, size_t height, unsigned element) {
  const uint64_t step = device::pitch_for(width);
  uint64_t bytes = 0;
  const gpu::GpuContext* context = visit.context();
  if (pitch == nullptr || (element != 4 && element != 8 && element != 16) ||
      __builtin_mul_overflow(step, height, &bytes) || context == nullptr || !context->device.slots || bytes == 0)
    return;
  *pitch = step;
  gpu::allocate(visit, result, bytes);
}
WG_HOOK(cuMemAllocPitch_v2, allocate_pitched);

void allocate_async(Visit& visit, CUdeviceptr* result, size_t bytes, CUstream stream) {
  gpu::allocate_async(visit, result, bytes, nullptr, stream);
}
WG_HOOK_BOTH(cuMemAllocAsync, _ptsz, allocate_async);
WG_HOOK_BOTH(cuMemAllocFromPoolAsync, _ptsz, gpu::allocate_async);

WG_HOOK(cuMemFree_v2, gpu::free_device);
WG_HOOK_BOTH(cuMemFreeAsync, _ptsz, gpu::free_async);

void allocate_managed(Visit& visit, CUdeviceptr* result, size_t bytes, unsigned /*flags*/) {
  if (visit.pass()) gpu::note_allocation(visit, Kind::kManaged, *result, bytes, true);
}
WG_HOOK(cuMemAllocManaged, allocate_managed);

template <class... Flags>
void allocate_host(Visit& visit, void** result, size_t bytes, Flags... /*flags*/) {
  if (visit.pass()) gpu::note_allocation(visit, Kind::kPinned, reinterpret_cast<Address>(*result), bytes);
}
WG_HOOK(cuMemAllocHost_v2, allocate_host<>);
WG_HOOK(cuMemHostAlloc, allocate_host<unsigned>);

void register_host(Visit& visit, Address at, size_t bytes, unsigned /*flags*/) {
  if (visit.pass()) gpu::note_allocation(visit, Kind::kRegistered, at, bytes);
}
WG_HOOK(cuMemHostRegister, register_host);
WG_HOOK(cuMemHostRegister_v2, register_host);

void free_host(Visit& visit, Address at) {
  gpu::forget_allocations(visit, at);
  if (visit.pass() && at != 0) gpu::assume_synchronised(visit);
}
WG_HOOK(cuMemFreeHost, free_host);
WG_HOOK(cuMemHostUnregister, free_host);

void map(Visit& visit, CUdeviceptr at, size_t bytes, size_t /*offset*/, uint64_t /*handle*/, uint64_t /*flags*/) {
  if (visit.pass()) gpu::note_allocation(visit, Kind::kDevice, at, bytes);
}
WG_HOOK(cuMemMap, map);
WG_HOOK(cuMemUnmap, gpu::forget_allocations);

/// The program's own mappings compete with the free slots.
void create_memory(Visit& visit, uint64_t* /*handle*/, size_t /*bytes*/, const void* /*properties*/,
                   uint64_t /*flags*/) {
  if (visit.pass() || visit.result() != CUDA_ERROR_OUT_OF_MEMORY) return;
  gpu::release_idle_slots(visit);
  visit.pass();
}
WG_HOOK(cuMemCreate, create_memory);

void get_info(Visit& visit, size_t* free, size_t* /*total*/) {
  const gpu::GpuContext* context = visit.context();
  if (visit.pass() && free != nullptr && context != nullptr && context->device.slots)
    *free += context->device.slots->idle_bytes();
}
WG_HOOK(cuMemGetInfo_v2, get_info);

void get_range(Visit& visit, CUdeviceptr* base, size_t* size, CUdeviceptr at) {
  const memory::Allocation* allocation = visit.pass() ? gpu::guarded_allocation(visit, at) : nullptr;
  if (allocation != nullptr && base != nullptr) *base = allocation->base;
  if (allocation != nullptr && size != nullptr) *size = allocation->size;
}
WG_HOOK(cuMemGetAddressRange_v2, get_range);

void get_attributes(Visit& visit, unsigned count, const CUpointer_attribute* which, void* const* answers,
                    CUdeviceptr at) {
  memory::Allocation* allocation = visit.pass() ? gpu::guarded_allocation(visit, at) : nullptr;
  for (unsigned index = 0; allocation != nullptr && index < count; ++index) {
    if (which[index] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
      *static_cast<Address*>(answers[index]) = allocation->base;
    if (which[index] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *static_cast<size_t*>(answers[index]) = allocation->size;
    for (const gpu::GpuContext& context : visit.mirror.all_contexts) {
      if (which[index] == CU_POINTER_ATTRIBUTE_CONTEXT && device::belongs_to(*allocation, context.model))
        *static_cast<CUcontext*>(answers[index]) = context.real;
    }
  }
}
WG_HOOK(cuPointerGetAttributes, get_attributes);

void get_attribute(Visit& visit, void* answer, CUpointer_attribute which, CUdeviceptr at) {
  get_attributes(visit, 1, &which, &answer, at);
}
WG_HOOK(cuPointerGetAttribute, get_attribute);

void export_to_process(Visit& visit, void* /*handle*/, CUdeviceptr at) {
  if (gpu::guarded_allocation(visit, at) == nullptr) return;
  visit.answer(CUDA_ERROR_NOT_SUPPORTED);
  throw Unsupported(
      "guarded memory cannot be shared with another process; `--check stream,api` leaves memory to the driver");
}
WG_HOOK(cuIpcGetMemHandle, export_to_process);

// Pools. What is taken from a plain one comes from the slots, and counts as the default pool's.

void create_pool(Visit& visit, CUmemoryPool* pool, const CUmemPoolProps* properties) {
  if (visit.pass() && properties->handleTypes == CU_MEM_HANDLE_TYPE_NONE &&
      properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
      properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
    visit.mirror.plain_pools[*pool] = properties->location.id;
}
WG_HOOK(cuMemPoolCreate, create_pool);

void destroy_pool(Visit& visit, CUmemoryPool pool) { visit.mirror.plain_pools.erase(pool); }
WG_HOOK(cuMemPoolDestroy, destroy_pool);

gpu::GpuDevice* guarded_owner(Visit& visit, CUmemoryPool pool) {
  visit.context();
  const auto own = visit.mirror.plain_pools.find(pool);
  for (auto& [ordinal, device] : visit.mirror.devices) {
    if (device.slots &&
        (pool == device.default_pool || (own != visit.mirror.plain_pools.end() && own->second == ordinal)))
      return &device;
  }
  return nullptr;
}

device::MemoryPool* counter_of(Visit& visit, CUmemoryPool pool, CUmemPool_attribute which) {
  const gpu::GpuDevice* owner = which >= CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ? guarded_owner(visit, pool) : nullptr;
  return owner != nullptr && pool == owner->default_pool ? visit.call.platform.device(owner->ordinal).default_pool.get()
                                                         : nullptr;
}

void get_pool_attribute(Visit& visit, CUmemoryPool pool, CUmemPool_attribute which, void* value) {
  const device::MemoryPool* counter = visit.pass() ? counter_of(visit, pool, which) : nullptr;
  if (counter == nullptr) return;
  uint64_t ours = 0;
  counter->get_attribute(which, &ours);
  *static_cast<uint64_t*>(value) += ours;
}
WG_HOOK(cuMemPoolGetAttribute, get_pool_attribute);

void set_pool_attribute(Visit& visit, CUmemoryPool pool, CUmemPool_attribute which, const void* value) {
  if (device::MemoryPool* counter = visit.pass() ? counter_of(visit, pool, which) : nullptr)
    counter->set_attribute(which, value);
}
WG_HOOK(cuMemPoolSetAttribute, set_pool_attribute);

void set_pool_access(Visit& visit, CUmemoryPool pool, const CUmemAccessDesc* accesses, size_t count) {
  const gpu::GpuDevice* owner = visit.pass() ? guarded_owner(visit, pool) : nullptr;
  for (const CUmemAccessDesc& access : std::span(accesses, owner != nullptr ? count : 0)) {
    if (access.location.type == CU_MEM_LOCATION_TYPE_DEVICE && access.flags != 0)
      owner->slots->share_with(access.location.id);
  }
}
WG_HOOK(cuMemPoolSetAccess, set_pool_access);

void trim_pool(Visit& visit, CUmemoryPool /*pool*/, size_t /*keep*/) { gpu::release_idle_slots(visit); }
WG_HOOK(cuMemPoolTrimTo, trim_pool);

}  // namespace
}  // namespace wg::preload::on_gpu
