#include "gpu/records.h"

#include "device/memory/deallocation.h"
#include "device/model/devices.h"
#include "gpu/brief_launches.h"

namespace wg::gpu {
namespace {

using memory::Allocation;

Allocation& place_record(HookedCall& hooked, GpuContext& context, memory::AddressSpace::Placement placement,
                         memory::Origin origin) {
  placement.device = context.device.ordinal;
  const bool on_host = placement.kind == memory::Kind::kManaged || placement.kind == memory::Kind::kPinned ||
                       placement.kind == memory::Kind::kRegistered;
  std::shared_ptr<uint8_t> storage(std::shared_ptr<uint8_t>(),
                                   on_host ? reinterpret_cast<uint8_t*>(placement.base) : nullptr);
  hooked.call.hold_memory();
  Allocation& allocation = device::address_space().place(placement, std::move(storage), std::move(origin));
  auto details = std::make_unique<BufferDetails>();
  details->context = share(context.model);
  details->buffer = std::make_shared<Buffer>();
  copy_story(details->buffer->story, allocation);
  allocation.details = std::move(details);
  return allocation;
}

void record_tensor(HookedCall& hooked, Slot& slot) {
  if (slot.recorded || slot.context == nullptr) return;
  Allocation& tensor = add_record(hooked, *slot.context, slot);
  device::details_of(tensor).context.reset();  // like memory from a pool, it outlives its context
  if (slot.live) return;
  BriefLaunches::instance().tell_uses(slot, tensor.id);
  std::shared_ptr<check::Command> free =
      BriefLaunches::instance().command_in(slot.freed_in, check::Command::Kind::kFree);
  free->call = slot.tenant.call;
  free->stack = slot.freed;
  device::details_of(tensor).free = std::move(free);
  device::end_life(tensor);
}

}  // namespace

Allocation& add_record(HookedCall& hooked, GpuContext& context, memory::Kind kind, Address at, uint64_t bytes) {
  UsedAddresses::by_driver.add(at, bytes);
  return place_record(hooked, context, {kind, at, bytes}, hooked.call.origin());
}

Allocation& add_record(HookedCall& hooked, GpuContext& context, Slot& slot) {
  const Tenant& tenant = slot.tenant;
  Allocation& allocation = place_record(hooked, context, {memory::Kind::kDevice, tenant.base, tenant.size, kGuardBytes},
                                        {.call = tenant.call, .host = tenant.made});
  Buffer& buffer = *buffer_of(allocation);
  buffer.slot = slot.shared_from_this();
  buffer.tenant = slot.tenants;
  slot.recorded = true;
  return allocation;
}

void drop_record(Slot& slot) {
  slot.brief_uses = {};
  if (!std::exchange(slot.recorded, false)) return;
  const memory::AddressSpace::Hold hold(device::address_space());
  Allocation* old = device::address_space().find(slot.tenant.base);
  if (old != nullptr && buffer_of(*old)->slot.get() == &slot) device::address_space().forget(*old);
}

void bring_up_to_date(HookedCall& hooked, Address at) {
  Slot* slot = slot_at(at);
  if (slot == nullptr) return;
  record_tensor(hooked, *slot);
  if (slot->brief_uses[0] == 0) return;
  hooked.call.hold_memory();
  if (const Allocation* record = device::address_space().find(slot->tenant.base))
    BriefLaunches::instance().tell_uses(*slot, record->id);
}

void record_all(HookedCall& hooked) {
  for_each_slot([&](Slot& slot) {
    if (slot.live) record_tensor(hooked, slot);
  });
}

Allocation* find_record(HookedCall& hooked, Address at) {
  bring_up_to_date(hooked, at);
  hooked.call.hold_memory();
  return at != 0 ? device::address_space().find(at) : nullptr;
}

}  // namespace wg::gpu
