#include "device/memory/managed_hints.h"

#include <algorithm>
#include <ranges>

#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/model/capture.h"
#include "device/model/devices.h"
#include "device/model/status.h"
#include "memory/storage.h"

namespace wg::device {
namespace {

using memory::Allocation;
using memory::Kind;

/// The runs of equal advice that make up the pages of a range.
auto advice_on(Allocation& allocation, Address at, uint64_t bytes) {
  std::map<uint64_t, Advice>& runs = details_of(allocation).advice;
  runs.try_emplace(0);
  const auto split = [&](uint64_t offset) {
    return runs.try_emplace(offset, std::prev(runs.upper_bound(offset))->second).first;
  };
  const uint64_t offset = at - allocation.base;
  return std::ranges::subrange(split(memory::round_down(offset, memory::kPageBytes)),
                               split(memory::round_up(offset + bytes, memory::kPageBytes)));
}

/// What holds for every page of a range.
Advice common_advice(Allocation& allocation, Address at, uint64_t bytes) {
  const auto pages = advice_on(allocation, at, bytes);
  Advice common = pages.front().second;
  for (const auto& run : pages) {
    const Advice& each = run.second;
    common.read_mostly = common.read_mostly && each.read_mostly;
    if (common.preferred_location != each.preferred_location) common.preferred_location = CU_DEVICE_INVALID;
    if (common.last_prefetch != each.last_prefetch) common.last_prefetch = CU_DEVICE_INVALID;
    std::erase_if(common.accessed_by,
                  [&](int location) { return std::ranges::count(each.accessed_by, location) == 0; });
  }
  return common;
}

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
  forbid_during_captures(call);
  const auto pages = advice_on(managed_range(call, at, bytes), at, bytes);
  require(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY,
          "there is no such advice");
  if ((advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY) &&
      location != CU_DEVICE_CPU)
    device_at(location);
  for (auto& [offset, each] : pages) {
    if (advice <= CU_MEM_ADVISE_UNSET_READ_MOSTLY) each.read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice == CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION)
      each.preferred_location = advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION ? location : CU_DEVICE_INVALID;
    if (advice >= CU_MEM_ADVISE_SET_ACCESSED_BY) std::erase(each.accessed_by, location);
    if (advice == CU_MEM_ADVISE_SET_ACCESSED_BY) each.accessed_by.push_back(location);
  }
}

void note_prefetch(Call& call, Address at, uint64_t bytes, int location) {
  for (auto& [offset, each] : advice_on(managed_range(call, at, bytes), at, bytes)) each.last_prefetch = location;
}

void range_attribute(Call& call, Address at, uint64_t bytes, int which, void* value, size_t value_bytes) {
  const Advice common = common_advice(managed_range(call, at, bytes), at, bytes);
  int* numbers = &deref(static_cast<int*>(value));
  require(which >= CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY && which <= CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID,
          "there is no such attribute");
  require(which == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY ? value_bytes != 0 && value_bytes % 4 == 0 : value_bytes == 4,
          "the result has the wrong size");
  if (which == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
    std::fill_n(numbers, value_bytes / 4, CU_DEVICE_INVALID);
    std::copy_n(common.accessed_by.begin(), std::min(value_bytes / 4, common.accessed_by.size()), numbers);
    return;
  }
  const bool preferred = which == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION ||
                         which == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE ||
                         which == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID;
  const int location = preferred ? common.preferred_location : common.last_prefetch;
  const int type = location >= 0               ? int{CU_MEM_LOCATION_TYPE_DEVICE}
                   : location == CU_DEVICE_CPU ? int{CU_MEM_LOCATION_TYPE_HOST}
                                               : int{CU_MEM_LOCATION_TYPE_INVALID};
  *numbers = which == CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY ? static_cast<int>(common.read_mostly)
             : which == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE ||
                     which == CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE
                 ? type
                 : location;
}

}  // namespace wg::device
