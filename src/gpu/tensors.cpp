#include "gpu/tensors.h"

#include <mutex>
#include <vector>

#include "device/memory/allocations.h"
#include "device/model/devices.h"
#include "device/model/lock.h"
#include "device/model/run.h"
#include "device/queue/stream_memory.h"
#include "gpu/allocations.h"
#include "gpu/inspection.h"
#include "gpu/own_calls.h"
#include "gpu/records.h"

namespace wg::gpu {
namespace {

/// That of the latest tensor, unless the user has chosen deep checks, for which each tensor is marked.
GpuContext* tensors_context = nullptr;

/// The calling thread may have another context, or none.
GpuContext* context_on(HookedCall& hooked, int device) {
  GpuContext* current = hooked.context();
  if (current != nullptr && current->device.ordinal == device) return current;
  for (GpuContext& context : hooked.mirror.all_contexts) {
    if (!context.lost && context.device.ordinal == device) return &context;
  }
  return nullptr;
}

device::Stream* twin_of(HookedCall& hooked, GpuContext& context, void* handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return context.model.legacy_stream.get();
  const auto known = hooked.mirror.streams.find(static_cast<CUstream>(handle));
  return known != hooked.mirror.streams.end() ? known->second.model.get() : nullptr;
}

void free_in_stretch(Slot& slot, const Watch::Open& open, binary::HostStack stack) {
  slot.busy.add(*open.stretch);
  slot.freed = stack;
  slot.freed_in = open.stretch_number;
  slot.context->device.slots->give_back(slot);
}

/// See repeats.h. Returns false if the model must judge the free.
bool free_briefly(HookedCall& hooked, Address at, CUstream handle) {
  Slot* slot = slot_at(at);
  if (slot == nullptr || slot->recorded || !slot->live || slot->context->lost) return false;
  const OwnCalls own(slot->context->real);
  const std::optional<GpuStream> stream = stream_going_on(hooked, handle);
  if (!stream || slot->recorded || !can_wait_for_sentinel(*stream)) return false;
  if (!slot->busy.is_before(*stretch_of(hooked, *stream))) return false;
  free_in_stretch(*slot, stream->context.watch->open, hooked.call.stack());
  inspect_later(hooked, *stream, *slot);
  return true;
}

}  // namespace

Address place_tensor_at_once(int device, uint64_t bytes, CUstream stream, binary::HostStack stack) {
  const std::scoped_lock lock(device::device_lock());
  const check::Command* stretch = tensors_context != nullptr && tensors_context->device.ordinal == device
                                      ? stretch_going_on(*tensors_context, stream)
                                      : nullptr;
  const Slot* slot =
      stretch != nullptr ? take_slot_at_once(*tensors_context, *stretch, bytes, kAllocatorCall, stack) : nullptr;
  return slot != nullptr ? slot->tenant.base : 0;
}

bool free_tensor_at_once(Address at, CUstream stream, binary::HostStack stack) {
  const std::scoped_lock lock(device::device_lock());
  Slot* slot = slot_at(at);
  if (slot == nullptr || slot->recorded || !slot->live) return false;
  const check::Command* stretch = stretch_going_on(*slot->context, stream);
  const Watch::Open& open = slot->context->watch->open;
  // Its canaries must be in the open batch already.
  if (stretch == nullptr || slot->batch != open.batch.number || !slot->busy.is_before(*stretch)) return false;
  free_in_stretch(*slot, open, stack);
  return true;
}

Address place_tensor(HookedCall& hooked, int device, Address block, uint64_t bytes, CUstream stream) {
  GpuContext* context = context_on(hooked, device);
  if (context == nullptr) return block;
  const OwnCalls own(context->real);
  if (!context->device.slots) {
    note_allocation(hooked, memory::Kind::kDevice, block, bytes, true);
    return block;
  }
  if (!device::run_options().chooses_deep_checks()) tensors_context = context;
  if (const std::optional<GpuStream> found = stream_going_on(hooked, stream)) {
    const Slot* slot = take_slot_in(hooked, *found, bytes);
    return slot != nullptr ? slot->tenant.base : 0;
  }
  CUdeviceptr at = 0;
  allocate(hooked, &at, bytes);
  return at;
}

void free_tensor(HookedCall& hooked, Address at, std::span<void* const> streams) {
  if (streams.size() == 1 && free_briefly(hooked, at, static_cast<CUstream>(streams.front()))) return;
  bring_up_to_date(hooked, at);
  memory::Allocation* tensor = device::allocation_at(hooked.call, at);
  GpuContext* context = tensor != nullptr ? context_on(hooked, tensor->device) : nullptr;
  if (context == nullptr || device::details_of(*tensor).free) return;
  const OwnCalls own(context->real);
  std::vector<device::Stream*> users;
  for (void* handle : streams) users.push_back(twin_of(hooked, *context, handle));
  device::details_of(*tensor).context = share(context->model);
  device::free_after_streams(hooked.call, *tensor, users);
  const BufferPtr buffer = buffer_of(*tensor);
  if (!buffer->slot) return device::address_space().forget(*tensor);
  retire(hooked, *tensor);
  const std::optional<GpuStream> stream = stream_going_on(hooked, static_cast<CUstream>(streams.front()));
  if (stream) inspect_later(hooked, *stream, *buffer->slot);
}

void hollow_out(HookedCall& hooked, Address segment) {
  memory::Allocation* record = device::allocation_at(hooked.call, segment);
  GpuContext* context = record != nullptr ? context_on(hooked, record->device) : nullptr;
  if (context == nullptr) return;
  if (const SlotPtr slot = buffer_of(*record)->slot) {
    const OwnCalls own(context->real);
    context->device.slots->hollow_out(*slot);
    hooked.mirror.hollow_segments[segment] = slot;
  }
  device::address_space().forget(*record);
}

}  // namespace wg::gpu
