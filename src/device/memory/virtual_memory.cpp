#include "device/memory/virtual_memory.h"

#include <bit>

#include "check/kernel_checks.h"
#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/memory/kernel_checks.h"
#include "device/memory/shared_region.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/status.h"
#include "memory/storage.h"

namespace wg::device {
namespace {

using memory::Allocation;

constexpr uint64_t kMostBytes = uint64_t{1} << 47;

struct Mapping : Details {
  PhysicalMemory* memory = nullptr;  // while the allocation is live
};

void require_granules(Address at, uint64_t bytes) {
  require(bytes != 0 && bytes % kMappingGranule == 0, "the size is not a positive multiple of the granularity, 2 MiB");
  require(at % kMappingGranule == 0, "the address is not a multiple of the granularity, 2 MiB");
}

void end_if_unused(Call& call, PhysicalMemory& memory) {
  if (memory.references != 0 || !memory.mappings.empty()) return;
  if (!memory.is_imported) memory.device.used_bytes -= memory.bytes;
  call.handles.remove(memory);
}

}  // namespace

PhysicalMemory* memory_behind(const Allocation* allocation) {
  const auto* mapping = allocation != nullptr ? dynamic_cast<const Mapping*>(allocation->details.get()) : nullptr;
  return mapping != nullptr ? mapping->memory : nullptr;
}

std::vector<Allocation*> mappings_in(Call& call, Address start, uint64_t bytes, bool allow_gaps) {
  require_granules(start, bytes);
  require(bytes < kMostBytes && memory::AddressSpace::is_device_address(start), "the range has not been reserved");
  std::vector<Allocation*> found;
  for (Address at = start; at - start < bytes;) {
    Allocation* allocation = allocation_at(call, at);
    require(allocation != nullptr ? memory_behind(allocation) != nullptr : allow_gaps,
            "part of the range is not mapped");
    require(allocation == nullptr || (allocation->base == at && allocation->size <= bytes - (at - start)),
            "the range covers only part of a mapping");
    if (allocation != nullptr) found.push_back(allocation);
    at += allocation != nullptr ? allocation->size : kMappingGranule;
  }
  return found;
}

Address reserve_addresses(uint64_t bytes, uint64_t alignment, Address wanted) {
  require_granules(wanted, bytes);
  require(alignment == 0 || std::has_single_bit(alignment), "the alignment is not a power of two");
  require(bytes < kMostBytes && alignment < kMostBytes, "there are not that many addresses", Status::kOutOfMemory);
  return address_space().reserve(bytes, std::max(alignment, kMappingGranule), wanted);
}

void free_addresses(Address at, uint64_t bytes) {
  require(address_space().unreserve(at, bytes),
          "the range is not exactly one reservation, or part of it is still mapped");
}

PhysicalMemory& create_physical(Call& call, Device& device, uint64_t bytes) {
  require_granules(0, bytes);
  charge(device, bytes);
  auto& memory = call.handles.make<PhysicalMemory>(device, bytes);
  memory.storage = memory::unwritten_storage(bytes);
  return memory;
}

PhysicalMemory& import_physical(Call& call, int descriptor) {
  std::shared_ptr<SharedRegion> region = SharedRegion::open(descriptor, SharedRegion::Kind::kPhysical);
  require(region != nullptr, "the file descriptor is not that of exported memory", Status::kUnknown);
  auto& memory = call.handles.make<PhysicalMemory>(device_at(region->device()), region->label().bytes);
  memory.storage = region->storage();
  memory.properties = region->label().properties;
  memory.region = std::move(region);
  memory.is_imported = true;
  return memory;
}

PhysicalMemory& retain_physical(Call& call, Address at) {
  PhysicalMemory* memory = memory_behind(allocation_at(call, at));
  if (memory == nullptr) throw Error::quiet(Status::kInvalidValue);  // libraries ask, to learn how memory was made
  ++memory->references;
  return *memory;
}

void release_physical(Call& call, PhysicalMemory& memory) {
  require(memory.references != 0, "the handle has been released already");
  --memory.references;
  end_if_unused(call, memory);
}

void map(Call& call, Address at, uint64_t bytes, uint64_t offset, PhysicalMemory& memory) {
  require_granules(at, bytes);
  require(offset == 0 && bytes == memory.bytes, "only the whole of a physical allocation can be mapped",
          Status::kNotSupported);
  Allocation* allocation = address_space().map(at, bytes, memory.storage, memory.device.ordinal, call.origin());
  require(allocation != nullptr, "the range is not reserved, or part of it is mapped already");
  auto mapping = std::make_unique<Mapping>();
  mapping->owner = Details::Owner::kOther;
  mapping->may_leak = true;
  mapping->memory = &memory;
  allocation->details = std::move(mapping);
  memory.mappings.push_back(at);
  if (memory.region) mark_shared(*allocation);
  if (!std::exchange(memory.was_mapped, true)) return;
  // Definedness is kept by address, so it cannot follow the bytes from one mapping to another.
  for (const Address alias : memory.mappings) kernel_checks().defined({allocation_at(call, alias), 0, bytes});
}

void detach_mapping(Call& call, const Allocation& mapping) {
  PhysicalMemory& memory = *memory_behind(&mapping);
  std::erase(memory.mappings, mapping.base);
  end_if_unused(call, memory);
}

void set_access(Call& call, Address at, uint64_t bytes, const Device& accessor, unsigned flags) {
  require(flags == 0 || flags == CU_MEM_ACCESS_FLAGS_PROT_READ || flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
          "the flags are not those of an access");
  const uint64_t bit = uint64_t{1} << accessor.ordinal;
  for (Allocation* allocation : mappings_in(call, at, bytes, false)) {
    allocation->readers = (allocation->readers & ~bit) | (flags != 0 ? bit : 0);
    allocation->writers = (allocation->writers & ~bit) | (flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? bit : 0);
  }
}

unsigned access_of(const Allocation& allocation, int accessor) {
  if ((allocation.readers >> accessor & 1) == 0) return 0;
  return (allocation.writers >> accessor & 1) != 0 ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
}

}  // namespace wg::device
