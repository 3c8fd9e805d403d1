#include "device/managed_hints.h"

#include <algorithm>

#include "device/allocations.h"
#include "device/context.h"
#include "device/platform.h"
#include "device/stream.h"
#include "memory/storage.h"

namespace wg::device {
namespace {

using memory::Allocation;
using memory::Kind;

Allocation& managed_range(Call& call, Address at, uint64_t bytes) {
  Allocation* allocation = allocation_at(call, at);
  require(allocation != nullptr && allocation->kind == Kind::kManaged, "the pointer is not to managed memory");
  // Managed memory comes in whole pages.
  require(bytes != 0 && bytes <= memory::round_up(allocation->size, 64 << 10) - (at - allocation->base),
          "the range is empty, or runs past the end of the allocation");
  return *allocation;
}

}  // namespace

void advise(Call& call, Address at, uint64_t bytes, int advice, int location) {
  enum Advice : uint8_t { kReadMostly = 1, kNotReadMostly, kPrefer, kPreferNone, kAccessedBy, kNotAccessedBy };
  call.context();
  Details& details = details_of(managed_range(call, at, bytes));
  require(advice >= kReadMostly && advice <= kNotAccessedBy, "there is no such advice");
  if ((advice == kPrefer || advice >= kAccessedBy) && location != -1) call.platform.device(location);
  if (advice <= kNotReadMostly) details.read_mostly = advice == kReadMostly;
  if (advice == kPrefer || advice == kPreferNone) details.preferred_location = advice == kPrefer ? location : -2;
  if (advice >= kAccessedBy) std::erase(details.accessed_by, location);
  if (advice == kAccessedBy) details.accessed_by.push_back(location);
}

void prefetch(Call& call, Stream& stream, Address at, uint64_t bytes, int location) {
  if (location != -1) call.platform.device(location);
  details_of(managed_range(call, at, bytes)).last_prefetch = location;
  if (!stream.capture) submit(call, stream, EmptyWork{});
}

void attach(Call& call, Stream& stream, Address at, uint64_t bytes, unsigned flags) {
  constexpr unsigned kGlobal = 1, kHost = 2, kSingle = 4;
  const Allocation& allocation = managed_range(call, at, 1);
  require(bytes == 0 || bytes == allocation.size, "the length must be 0 or that of the whole allocation");
  require(flags == kGlobal || flags == kHost || flags == kSingle, "the flags are not those of an attachment");
  require(flags != kSingle || stream.kind() != Stream::Kind::kLegacy,
          "memory cannot be attached to the default stream alone");
  if (!stream.capture) submit(call, stream, EmptyWork{});
}

void range_attribute(Call& call, Address at, uint64_t bytes, int which, void* value, size_t value_bytes) {
  enum Attribute : uint8_t {
    kReadMostly = 1,
    kPreferred,
    kAccessedBy,
    kPrefetched,
    kPreferredType,
    kPreferredId,
    kPrefetchedType,
    kPrefetchedId
  };
  const Details& details = details_of(managed_range(call, at, bytes));
  int* numbers = &deref(static_cast<int*>(value));
  require(which >= kReadMostly && which <= kPrefetchedId, "there is no such attribute");
  require(which == kAccessedBy ? value_bytes != 0 && value_bytes % 4 == 0 : value_bytes == 4,
          "the result has the wrong size");
  if (which == kAccessedBy) {
    std::fill_n(numbers, value_bytes / 4, -2);
    std::copy_n(details.accessed_by.begin(), std::min(value_bytes / 4, details.accessed_by.size()), numbers);
    return;
  }
  const bool preferred = which == kPreferred || which == kPreferredType || which == kPreferredId;
  const int location = preferred ? details.preferred_location : details.last_prefetch;
  const int type = location >= 0 ? 1 : location == -1 ? 2 : 0;  // a cudaMemLocationType
  *numbers = which == kReadMostly                                  ? static_cast<int>(details.read_mostly)
             : which == kPreferredType || which == kPrefetchedType ? type
                                                                   : location;
}

}  // namespace wg::device
