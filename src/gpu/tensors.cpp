#include "gpu/tensors.h"

#include <vector>

#include "device/memory/allocations.h"
#include "device/model/devices.h"
#include "device/queue/stream_memory.h"
#include "gpu/allocations.h"
#include "gpu/inspection.h"
#include "gpu/own_calls.h"
#include "gpu/records.h"

namespace wg::gpu {
namespace {

/// For HostStack::capture_repeat. Kernels count up from 1.
constexpr uint64_t kPlacing = UINT64_MAX, kFreeing = UINT64_MAX - 1;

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

/// See repeats.h. Returns false if the model must judge the free.
bool free_briefly(HookedCall& hooked, Address at, CUstream handle) {
  Slot* slot = slot_at(at);
  if (slot == nullptr || slot->recorded || !slot->live || slot->context->lost) return false;
  const OwnCalls own(slot->context->real);
  const std::optional<GpuStream> stream = stream_going_on(hooked, handle);
  if (!stream || slot->recorded || !can_wait_for_sentinel(*stream)) return false;
  const check::CommandPtr& stretch = stretch_of(hooked, *stream);
  if (!slot->busy.is_before(*stretch)) return false;
  slot->busy.add(*stretch);
  slot->freed = hooked.call.stack();
  slot->freed_in = stream->context.watch->open.stretch_number;
  slot->context->device.slots->give_back(*slot);
  inspect_later(hooked, *stream, *slot);
  return true;
}

}  // namespace

Address place_tensor(HookedCall& hooked, int device, Address block, uint64_t bytes, CUstream stream) {
  GpuContext* context = context_on(hooked, device);
  if (context == nullptr) return block;
  const OwnCalls own(context->real);
  if (!context->device.slots) {
    note_allocation(hooked, memory::Kind::kDevice, block, bytes, true);
    return block;
  }
  hooked.call.attribute_to(binary::HostStack::capture_repeat(kPlacing));
  if (const std::optional<GpuStream> found = stream_going_on(hooked, stream)) {
    const Slot* slot = take_slot_in(hooked, *found, bytes);
    return slot != nullptr ? slot->tenant.base : 0;
  }
  CUdeviceptr at = 0;
  allocate(hooked, &at, bytes);
  return at;
}

void free_tensor(HookedCall& hooked, Address at, std::span<void* const> streams, binary::HostStack stack) {
  hooked.call.attribute_to(stack ? stack : binary::HostStack::capture_repeat(kFreeing));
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
