#include "device/memory/details.h"

#include <memory>
#include <utility>

namespace wg::device {
namespace {

using memory::Allocation;
using memory::Kind;

}  // namespace

Details& details_of(Allocation& allocation) {
  if (!allocation.details) {
    auto details = std::make_unique<Details>();
    details->owner = Details::Owner::kOther;
    allocation.details = std::move(details);
  }
  return static_cast<Details&>(*allocation.details);
}

bool belongs_to(Allocation& allocation, const Context& context) {
  if (allocation.kind == Kind::kHeap)
    return context.device.primary.get() == &context && allocation.device == context.device.ordinal;
  return allocation.details && details_of(allocation).context.get() == &context;
}

bool freed_unordered(const Allocation& allocation, const check::StreamClock& clock) {
  const auto* details = static_cast<const Details*>(allocation.details.get());
  return details != nullptr && details->free && !clock.covers(details->free->stamp);
}

}  // namespace wg::device
