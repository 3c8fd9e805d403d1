#include "device/host/sharing_listener.h"

#include "device/memory/imports.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/queue/exports.h"
#include "device/queue/shared_events.h"

namespace wg::device {
namespace {

/// Needs a hold on the address space.
bool is_shared_at(Address at) {
  const memory::Allocation* allocation = address_space().find(at);
  return allocation != nullptr && allocation->shared;
}

class SharingListener final : public Listener {
  void freed(const check::CommandPtr& command, const memory::Allocation& allocation) override {
    if (!allocation.shared) return;
    forget_import(allocation);
    end_export(allocation, {.call = command->call, .host = command->stack});
  }

  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool /*stalled*/) override {
    if (footprint == nullptr) return;
    const memory::AddressSpace::Hold hold(address_space());
    bool sets = false, reads = false;
    for (const check::Footprint::Touch& touch : footprint->touches) {
      if (!touch.strong || !is_shared_at(touch.page + touch.begin)) continue;
      sets |= touch.use != check::Use::kRead;
      reads |= touch.use != check::Use::kWrite;
    }
    if (reads) may_have_heard_from_others(*command);
    if (sets) others_may_have_seen(*command);
  }

  void touched(const check::CommandPtr& command, const Touched& what) override {
    for (const check::MemorySpan& span : what.spans) {
      if (!span.strong) continue;
      const memory::AddressSpace::Hold hold(address_space());
      if (!is_shared_at(span.first)) continue;
      span.use == check::Use::kRead ? may_have_heard_from_others(*command) : others_may_have_seen(*command);
    }
  }
};

}  // namespace

void subscribe_sharing_listener() { subscribe(*new SharingListener); }

}  // namespace wg::device
