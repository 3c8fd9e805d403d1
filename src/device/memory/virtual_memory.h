// The virtual memory API: physical memory that the program maps at addresses which it has reserved. Each mapping is an
// allocation of its own.
#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/model/work.h"

namespace wg::device {

class SharedRegion;

inline constexpr uint64_t kMappingGranule = 2 << 20;

/// It lasts while the program holds a reference to it, or has it mapped.
class PhysicalMemory : public Object {
 public:
  static constexpr std::string_view kNoun = "physical allocation";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  PhysicalMemory(Device& device, uint64_t bytes) : device(device), bytes(bytes) {}

  Device& device;
  const uint64_t bytes;
  std::shared_ptr<uint8_t> storage;
  std::array<uint8_t, 32> properties{};  // the CUmemAllocationProp that it was asked for with
  uint64_t references = 1;
  std::vector<Address> mappings;
  bool was_mapped = false;
  std::shared_ptr<SharedRegion> region;  // once it is exported or imported
  bool is_imported = false;
};

Address reserve_addresses(uint64_t bytes, uint64_t alignment, Address wanted);
void free_addresses(Address at, uint64_t bytes);

PhysicalMemory& create_physical(Call& call, Device& device, uint64_t bytes);
PhysicalMemory& import_physical(Call& call, int descriptor);
/// What is mapped there, or null.
PhysicalMemory* memory_behind(const memory::Allocation* allocation);
/// Takes a reference to what is mapped at an address.
PhysicalMemory& retain_physical(Call& call, Address at);
void release_physical(Call& call, PhysicalMemory& memory);

void map(Call& call, Address at, uint64_t bytes, uint64_t offset, PhysicalMemory& memory);
/// Throws unless the range is whole mappings, and unmapped gaps if those are allowed.
std::vector<memory::Allocation*> mappings_in(Call& call, Address start, uint64_t bytes, bool allow_gaps);
/// Its physical memory no longer counts it. Call it once the mapping has been released.
void detach_mapping(Call& call, const memory::Allocation& mapping);
/// The range must consist of whole mappings. `flags` is a CUmemAccess_flags.
void set_access(Call& call, Address at, uint64_t bytes, const Device& accessor, unsigned flags);
unsigned access_of(const memory::Allocation& allocation, int accessor);

}  // namespace wg::device
