// Allocations, the virtual memory API, and what is known of a pointer.
#include <cstring>

#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/memory/pool.h"
#include "device/memory/virtual_memory.h"
#include "device/model/architecture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/status.h"
#include "device/queue/exports.h"
#include "device/queue/frees.h"
#include "preload/driver/convert.h"
#include "support/error.h"

namespace wg::preload::driver {
namespace {

using device::PhysicalMemory;
using memory::Allocation;
using memory::Kind;

void allocate(Call& call, Address* result, Kind kind, size_t bytes, unsigned flags = 0) {
  call.context();
  require(result != nullptr && bytes != 0, "the result must have a place, and the size must not be 0");
  *result = device::allocate(call, kind, bytes, flags).base;
}

void add_allocation(Table& table) {
  table.add("cuMemAlloc_v2",
            [](Call& call, Address* result, size_t bytes) { allocate(call, result, Kind::kDevice, bytes); });
  table.add("cuMemAllocManaged", [](Call& call, Address* result, size_t bytes, unsigned flags) {
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, "the flags are not those of managed memory");
    allocate(call, result, Kind::kManaged, bytes, flags);
  });
  table.add("cuMemAllocPitch_v2", [](Call& call, Address* result, size_t* pitch, size_t width, size_t height,
                                     unsigned element) {
    require(element == 4 || element == 8 || element == 16, "the element size is not 4, 8 or 16");
    size_t bytes = 0;
    require(width <= device::kLargestPitch && !__builtin_mul_overflow(device::pitch_for(width), height, &bytes),
            "the size is beyond any device's memory", Status::kOutOfMemory);
    deref(pitch) = device::pitch_for(width);
    allocate(call, result, Kind::kDevice, bytes);
  });
}

device::Device& device_of(const CUmemLocation& location) {
  require(location.type != CU_MEM_LOCATION_TYPE_INVALID, "the location's type is not valid");
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE)
    throw Unsupported("mappings of host memory, or for the host, are not supported");
  return device::device_at(location.id);
}

device::Device& device_for(const CUmemAllocationProp& properties) {
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED, "the allocation type is not valid");
  return device_of(properties.location);
}

CUmemAllocationProp properties_of(const PhysicalMemory& memory) {
  auto properties = std::bit_cast<CUmemAllocationProp>(memory.properties);
  if (memory.is_imported) properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_NONE;
  properties.location.id = memory.device.ordinal;
  return properties;
}

/// The types of shareable handle that it can be exported as.
unsigned handle_types_of(Allocation& allocation) {
  if (const PhysicalMemory* memory = device::memory_behind(&allocation))
    return properties_of(*memory).requestedHandleTypes;
  const std::shared_ptr<device::MemoryPool>& pool = device::details_of(allocation).pool;
  const bool exportable = pool && pool->sharing == device::MemoryPool::Sharing::kExportable;
  return exportable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : CU_MEM_HANDLE_TYPE_NONE;
}

void add_shareable_handles(Table& table) {
  table.add("cuMemExportToShareableHandle",
            [](Call& call, int* descriptor, Handle handle, unsigned type, uint64_t flags) {
              require(descriptor != nullptr && flags == 0, "the result must have a place, and the flags be 0");
              cudart::require_descriptor_type(type);
              auto& memory = call.handles.get<PhysicalMemory>(handle);
              require((properties_of(memory).requestedHandleTypes & type) != 0,
                      "the memory was not created in this process with that type of handle");
              *descriptor = device::export_physical(memory);
            });
  table.add("cuMemImportFromShareableHandle", [](Call& call, Handle* result, int descriptor, unsigned type) {
    deref(result);
    require(type != CU_MEM_HANDLE_TYPE_WIN32, "Linux has no such handles", Status::kNotSupported);
    cudart::require_descriptor_type(type);
    *result = device::import_physical(call, descriptor).handle();
  });
}

void add_mappings(Table& table) {
  table.add("cuMemGetAllocationGranularity",
            [](Call&, size_t* bytes, const CUmemAllocationProp* properties, unsigned option) {
              require(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, "there is no such option");
              device_of(deref(properties).location);
              deref(bytes) = device::kMappingGranule;
            });
  table.add("cuMemAddressReserve",
            [](Call&, Address* result, size_t bytes, size_t alignment, Address wanted, uint64_t flags) {
              require(result != nullptr && flags == 0, "the result must have a place, and the flags be 0");
              *result = device::reserve_addresses(bytes, alignment, wanted);
            });
  table.add("cuMemAddressFree", [](Call&, Address at, size_t bytes) { device::free_addresses(at, bytes); });
  table.add("cuMemCreate",
            [](Call& call, Handle* result, size_t bytes, const CUmemAllocationProp* properties, uint64_t flags) {
              require(result != nullptr && flags == 0, "the result must have a place, and the flags be 0");
              PhysicalMemory& memory = device::create_physical(call, device_for(deref(properties)), bytes);
              memory.properties = std::bit_cast<decltype(memory.properties)>(*properties);
              *result = memory.handle();
            });
  table.add("cuMemRelease", [](Call& call, Handle memory) {
    device::release_physical(call, call.handles.get<PhysicalMemory>(memory));
  });
  table.add("cuMemRetainAllocationHandle", [](Call& call, Handle* result, Address at) {
    deref(result);
    *result = device::retain_physical(call, at).handle();
  });
  table.add("cuMemGetAllocationPropertiesFromHandle", [](Call& call, CUmemAllocationProp* properties, Handle memory) {
    deref(properties) = properties_of(call.handles.get<PhysicalMemory>(memory));
  });
  table.add("cuMemMap", [](Call& call, Address at, size_t bytes, size_t offset, Handle memory, uint64_t flags) {
    require(flags == 0, "the flags must be 0");
    device::map(call, at, bytes, offset, call.handles.get<PhysicalMemory>(memory));
  });
  table.add("cuMemUnmap", [](Call& call, Address at, size_t bytes) { device::unmap(call, at, bytes); });
  table.add("cuMemSetAccess", [](Call& call, Address at, size_t bytes, const CUmemAccessDesc* list, size_t count) {
    for (const CUmemAccessDesc& each : std::span(&deref(list), count))
      device::set_access(call, at, bytes, device_of(each.location), each.flags);
  });
  table.add("cuMemGetAccess", [](Call& call, uint64_t* flags, const CUmemLocation* location, Address at) {
    const Allocation* allocation = device::allocation_at(call, at);
    if (allocation == nullptr) throw device::Error(Status::kInvalidValue, "nothing is mapped at the address");
    deref(flags) = device::access_of(*allocation, device_of(deref(location)).ordinal);
  });
}

/// An attribute's value, and the size of its type.
struct Answer {
  uint64_t value = 0;
  size_t bytes = sizeof(uint64_t);
  bool exists = true;
};

Answer word(uint64_t value) { return {value, sizeof(uint32_t)}; }

/// `found` is null for memory that CUDA does not know.
Answer pointer_attribute(Call& call, int which, Address at, Allocation* found) {
  static Allocation nothing{.device = CU_DEVICE_INVALID};
  Allocation& allocation = found != nullptr ? *found : nothing;
  const device::Details& details = device::details_of(allocation);
  const bool known = found != nullptr, managed = allocation.kind == Kind::kManaged;
  switch (which) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      if (known && !allocation.name.empty()) return {address_of(context_on(call, allocation.device).handle())};
      return {details.context ? address_of(details.context->handle()) : 0};
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return word(!known ? 0 : allocation.host_visible() && !managed ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return {known ? at : 0};
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return {.value = !known || allocation.host_visible() ? at : 0, .exists = allocation.host_visible()};
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return word(managed || details.synchronous_operations ? 1 : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
      return {allocation.id};
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return word(managed ? 1 : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return word(allocation.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      return {allocation.base};
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      return {allocation.size};
    case CU_POINTER_ATTRIBUTE_MAPPED:
      return {known ? 1U : 0U, 1};
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
      return word(device::access_of(allocation, any_context(call).device.ordinal));
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return {details.pool ? address_of(details.pool->handle()) : 0};
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return word(handle_types_of(allocation));
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return {known && device::is_exportable(allocation) ? 1U : 0U, 1};
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
      return {0, 1};
    default:
      throw device::Error(Status::kInvalidValue, "there is no such attribute");
  }
}

void give(const Answer& answer, void* result) {
  std::memcpy(&deref(static_cast<char*>(result)), &answer.value, answer.bytes);
}

/// These calls are how programs learn what a pointer is, so an unknown one is no finding.
void add_pointers(Table& table) {
  table.add("cuPointerGetAttribute", [](Call& call, void* result, int which, Address at) {
    Allocation* allocation = device::allocation_at(call, at);
    const Answer answer = pointer_attribute(call, which, at, allocation);
    allocation != nullptr&& answer.exists ? give(answer, result) : call.answer(Status::kInvalidValue);
  });
  table.add("cuPointerGetAttributes", [](Call& call, unsigned count, const int* which, void** results, Address at) {
    require(which != nullptr && results != nullptr, "a pointer argument is null");
    Allocation* allocation = device::allocation_at(call, at);
    for (unsigned index = 0; index < count; ++index)
      give(pointer_attribute(call, which[index], at, allocation), results[index]);
  });
  table.add("cuPointerSetAttribute", [](Call& call, const uint8_t* value, int which, Address at) {
    Allocation* allocation = device::allocation_at(call, at);
    if (allocation == nullptr) throw device::Error(Status::kInvalidValue, "no CUDA call allocated the memory");
    require(which == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, "the attribute cannot be set");
    device::details_of(*allocation).synchronous_operations = deref(value) != 0;
  });
  table.add("cuMemGetAddressRange_v2", [](Call& call, Address* base, size_t* bytes, Address at) {
    call.context();
    const Allocation* allocation = device::allocation_at(call, at);
    if (allocation == nullptr) return call.answer(Status::kNotFound);
    set_optional(base, allocation->base);
    set_optional(bytes, allocation->size);
  });
}

}  // namespace

void add_memory(Table& table) {
  add_allocation(table);

  add_mappings(table);
  add_shareable_handles(table);
  add_pointers(table);
}

}  // namespace wg::preload::driver
