#include "device/memory/managed_hints.h"

#include <algorithm>

#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/model/devices.h"
#include "device/model/status.h"
#include "memory/storage.h"

namespace wg::device {
namespace {

using memory::Allocation;
using memory::Kind;

}  // namespace

Allocation& managed_range(Call& call, Address at, uint64_t bytes) {
  Allocation* allocation = allocation_at(call, at);
  require(allocation != nullptr && allocation->kind == Kind::kManaged, "the pointer is not to managed memory");
  // Managed memory comes in whole pages.
  require(bytes != 0 && bytes <= memory::round_up(allocation->size, 64 << 10) - (at - allocation->base),
          "the range is empty, or runs past the end of the allocation");
  return *allocation;
}

void advise(Call& call, Address at, uint64_t bytes, int advice, int location) {
  call.context();
  Details& details = details_of(managed_range(call, at, bytes));
  require(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY,
          "there is no such advice");
  if ((advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY) &&
      location != CU_DEVICE_CPU)
    device_at(location);
  if (advice <= CU_MEM_ADVISE_UNSET_READ_MOSTLY) details.read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
  if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice == CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION)
    details.preferred_location = advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION ? location : CU_DEVICE_INVALID;
  if (advice >= CU_MEM_ADVISE_SET_ACCESSED_BY) std::erase(details.accessed_by, location);
  if (advice == CU_MEM_ADVISE_SET_ACCESSED_BY) details.accessed_by.push_back(location);
}

void range_attribute(Call& call, Address at, uint64_t bytes, int which, void* value, size_t value_bytes) {
  const Details& details = details_of(managed_range(call, at, bytes));
  int* numbers = &deref(static_cast<int*>(value));
  require(which >= CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY && which <= CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID,
          "there is no such attribute");
  require(which == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY ? value_bytes != 0 && value_bytes % 4 == 0 : value_bytes == 4,
          "the result has the wrong size");
  if (which == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
    std::fill_n(numbers, value_bytes / 4, CU_DEVICE_INVALID);
    std::copy_n(details.accessed_by.begin(), std::min(value_bytes / 4, details.accessed_by.size()), numbers);
    return;
  }
  const bool preferred = which == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION ||
                         which == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE ||
                         which == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID;
  const int location = preferred ? details.preferred_location : details.last_prefetch;
  const int type = location >= 0               ? int{CU_MEM_LOCATION_TYPE_DEVICE}
                   : location == CU_DEVICE_CPU ? int{CU_MEM_LOCATION_TYPE_HOST}
                                               : int{CU_MEM_LOCATION_TYPE_INVALID};
  *numbers = which == CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY ? static_cast<int>(details.read_mostly)
             : which == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE ||
                     which == CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE
                 ? type
                 : location;
}

}  // namespace wg::device
