#include "gpu/tensors.h"

#include <vector>

#include "device/memory/allocations.h"
#include "device/model/devices.h"
#include "device/queue/stream_memory.h"
#include "gpu/allocations.h"
#include "gpu/inspection.h"
#include "gpu/own_calls.h"

namespace wg::gpu {
namespace {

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

}  // namespace

Address place_tensor(HookedCall& hooked, int device, Address block, uint64_t bytes, CUstream stream) {
  GpuContext* context = context_on(hooked, device);
  if (context == nullptr) return block;
  const OwnCalls own(context->real);
  if (!context->device.slots) {
    note_allocation(hooked, memory::Kind::kDevice, block, bytes, true);
    return block;
  }
  CUdeviceptr at = 0;
  const std::optional<GpuStream> found = hooked.stream_going_on(stream);
  found ? allocate_in_slot(hooked, &at, bytes, *found) : allocate(hooked, &at, bytes);
  return at;
}

void free_tensor(HookedCall& hooked, Address at, std::span<void* const> streams) {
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
  const std::optional<GpuStream> stream = hooked.stream_going_on(static_cast<CUstream>(streams.front()));
  if (stream && captures_under_way == 0) inspect_later(hooked, *stream, buffer);
}

void hollow_out(HookedCall& hooked, Address segment) {
  memory::Allocation* record = device::allocation_at(hooked.call, segment);
  GpuContext* context = record != nullptr ? context_on(hooked, record->device) : nullptr;
  if (context == nullptr) return;
  if (const SlotPtr slot = buffer_of(*record)->slot) {
    const OwnCalls own(context->real);
    context->device.slots->hollow_out(slot);
    hooked.mirror.hollow_segments[segment] = slot;
  }
  device::address_space().forget(*record);
}

}  // namespace wg::gpu
