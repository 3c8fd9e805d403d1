#include "gpu/allocations.h"

#include <fmt/core.h>

#include "device/executor.h"
#include "device/platform.h"
#include "gpu/ordering.h"
#include "gpu/watch.h"

namespace wg::gpu {
namespace {

using memory::Allocation;

const order::Clock& host_clock(Visit& visit) { return visit.call.platform.executor->host_clock(); }

Allocation& add_record(Visit& visit, GpuContext& context, memory::AddressSpace::Placement placement, SlotPtr slot) {
  placement.device = context.device.ordinal;
  const bool on_host = placement.kind == memory::Kind::kManaged || placement.kind == memory::Kind::kPinned ||
                       placement.kind == memory::Kind::kRegistered;
  std::shared_ptr<uint8_t> storage(std::shared_ptr<uint8_t>(),
                                   on_host ? reinterpret_cast<uint8_t*>(placement.base) : nullptr);
  visit.call.hold_memory();
  Allocation& allocation = visit.call.platform.memory.place(placement, std::move(storage), visit.call.origin());
  UsedAddresses::add(allocation.base, allocation.size);
  auto details = std::make_unique<BufferDetails>();
  details->context = share(context.model);
  details->buffer = std::make_shared<Buffer>();
  copy_story(details->buffer->story, allocation);
  details->buffer->tenant = slot ? slot->tenant : 0;
  details->buffer->slot = std::move(slot);
  allocation.details = std::move(details);
  return allocation;
}

Allocation& add_guarded(Visit& visit, GpuContext& context, SlotPtr slot, uint64_t bytes) {
  const memory::AddressSpace::Placement placement{memory::Kind::kDevice, slot->base_for(bytes), bytes, kGuardBytes};
  return add_record(visit, context, placement, std::move(slot));
}

/// Waits for all that the context has been given. Returns what that was, or nothing if it could not.
std::optional<order::Clock> drain(Visit& visit, GpuContext& context) {
  order::Clock all = context.model.all_work;
  const auto synchronise = WG_DRIVER_AS("cuCtxSynchronize", void);
  if (visit.mirror.captures != 0 || visit.drive(synchronise) != CUDA_SUCCESS) return std::nullopt;
  all.join(host_clock(visit));
  return all;
}

SlotPtr take_slot(Visit& visit, GpuContext& context, uint64_t bytes, const order::Clock& after) {
  SlotPool& pool = *context.device.slots;
  if (SlotPtr slot = pool.take(bytes, after, host_clock(visit))) return slot;
  pool.trim(0, drain(visit, context).value_or(host_clock(visit)));
  return pool.take(bytes, after, host_clock(visit));
}

/// Writes the canaries, unless the slot's last tenant has left the same. Returns whether it enqueued anything.
bool arm(Visit& visit, const BufferPtr& buffer, CUstream stream) {
  const Allocation& story = buffer->story;
  std::vector<Canary> canaries;
  if (std::exchange(buffer->slot->armed_for, story.size) != story.size) add_canaries(canaries, buffer);
  const bool marks = visit.mirror.deep_checks && story.size >= sizeof kUnwritten;
  if (canaries.empty() && !marks) return false;
  const CUresult result = visit.drive([&] {
    CUresult each = marks ? WG_DRIVER(cuMemsetD32Async)(story.base, kUnwritten, story.size / sizeof kUnwritten, stream)
                          : CUDA_SUCCESS;
    for (const Canary& canary : canaries) {
      if (each == CUDA_SUCCESS) each = WG_DRIVER(cuMemsetD8Async)(canary.at, kCanary, canary.bytes, stream);
    }
    return each;
  });
  require_success(result, "write canaries");
  return true;
}

/// Whether the allocation can be ours. The driver has its own answers to a null pointer and an impossible size.
bool can_guard(const GpuContext& context, const CUdeviceptr* result, uint64_t bytes) {
  return context.device.slots && result != nullptr && bytes != 0 && bytes <= context.device.memory_bytes;
}

/// A pool that is shared with other processes, or of host memory, must stay the driver's.
bool is_plain(Visit& visit, CUmemoryPool pool, const GpuDevice& device) {
  if (pool == nullptr && WG_DRIVER(cuDeviceGetMemPool)(&pool, device.ordinal) != CUDA_SUCCESS) return false;
  const auto own = visit.mirror.plain_pools.find(pool);
  return pool == device.default_pool || (own != visit.mirror.plain_pools.end() && own->second == device.ordinal);
}

/// The record that judges a free of `at`. Null for memory that only the driver knows, such as a graph's.
Allocation* record_for(Visit& visit, Address at) {
  visit.call.hold_memory();
  return at != 0 ? visit.call.platform.memory.find(at) : nullptr;
}

/// `model_free` throws for a pointer that cannot be freed, having reported it.
void judge_free(Visit& visit, Allocation* allocation, FunctionRef<void()> model_free) {
  const bool ours = allocation != nullptr && buffer_of(*allocation)->slot;
  if (allocation == nullptr && (visit.pass() || visit.result() != CUDA_ERROR_INVALID_VALUE)) return;
  if (ours) visit.answer(CUDA_ERROR_INVALID_VALUE);
  model_free();
  if (ours) visit.answer(CUDA_SUCCESS);
  if (!ours && allocation != nullptr) visit.call.platform.memory.forget(*allocation);
}

void retire(Visit& visit, const Allocation& allocation) {
  const BufferPtr& buffer = buffer_of(allocation);
  if (!buffer->slot) return;
  buffer->slot->busy.join(static_cast<const device::Details&>(*allocation.details).free->clock);  // NOLINT(*-downcast)
  visit.mirror.devices.at(allocation.device).slots->give_back(buffer->slot, allocation.size);
}

}  // namespace

void allocate(Visit& visit, CUdeviceptr* result, uint64_t bytes) {
  GpuContext* context = visit.context();
  if (context == nullptr) return;
  if (!can_guard(*context, result, bytes)) {
    if (visit.pass()) note_allocation(visit, memory::Kind::kDevice, *result, bytes, true);
    return;
  }
  const OwnCalls own(context->real);
  SlotPtr slot = take_slot(visit, *context, bytes, order::Clock(host_clock(visit)));
  if (!slot) return visit.answer(CUDA_ERROR_OUT_OF_MEMORY);
  const Allocation& allocation = add_guarded(visit, *context, std::move(slot), bytes);
  if (arm(visit, buffer_of(allocation), context->own_stream))
    require_success(visit.drive([&] { return WG_DRIVER(cuStreamSynchronize)(context->own_stream); }), "write canaries");
  *result = allocation.base;
  visit.answer(CUDA_SUCCESS);
}

void allocate_async(Visit& visit, CUdeviceptr* result, uint64_t bytes, CUmemoryPool pool, CUstream stream) {
  const std::optional<GpuStream> found = visit.stream(stream);
  if (!found || !is_plain(visit, pool, found->context.device)) return;
  GpuContext& context = found->context;
  const OwnCalls own(context.real);
  Allocation* allocation = nullptr;
  if (can_guard(context, result, bytes)) {
    SlotPtr slot = take_slot(visit, context, bytes, next_slot(visit.call, found->model).clock);
    if (!slot) return visit.answer(CUDA_ERROR_OUT_OF_MEMORY);
    allocation = &add_guarded(visit, context, std::move(slot), bytes);
    // A framework may give the memory to another stream at once, whose results the marks must not overwrite.
    if (arm(visit, buffer_of(*allocation), found->real) && visit.mirror.deep_checks) visit.wait_unseen(*found);
    *result = allocation->base;
    visit.answer(CUDA_SUCCESS);
  } else if (visit.pass()) {
    allocation = note_allocation(visit, memory::Kind::kDevice, *result, bytes, true);
  }
  if (allocation == nullptr) return;
  device::Slot slot = next_slot(visit.call, found->model);
  enqueue_allocation(slot, *allocation, context.model.device.default_pool);
  advance(found->model, slot.clock);
  device::Details& details = device::details_of(*allocation);
  details.context.reset();
  Buffer& buffer = *buffer_of(*allocation);
  buffer.armed = details.allocation->stamp;
  if (buffer.slot) buffer.slot->busy.join(slot.clock);
}

void free_device(Visit& visit, Address at) {
  Allocation* allocation = record_for(visit, at);
  // After a fault, the driver's answer to any pointer is that fault.
  GpuContext* context = visit.context();
  if (context == nullptr || at == 0) return;
  // The model is about to learn that everything has run, including what other threads enqueue meanwhile.
  const bool waits = allocation != nullptr && allocation->live && !device::details_of(*allocation).pool;
  for (int tries = 0; waits && tries < 8; ++tries) {
    const std::optional<order::Clock> done = drain(visit, *context);
    if (context->lost) return visit.answer(WG_DRIVER(cuStreamQuery)(context->own_stream));
    if (!done || done->covers(context->model.all_work)) break;
  }
  judge_free(visit, allocation, [&] { device::free_device(visit.call, at); });
  if (allocation == nullptr) return;
  // Memory from a pool is freed without waiting, by a call that is in no stream.
  if (!waits && buffer_of(*allocation)->slot) buffer_of(*allocation)->slot->busy.join(context->model.all_work);
  if (waits) context->watch->inspect_now(visit, *context, {buffer_of(*allocation)});
  retire(visit, *allocation);
}

void free_async(Visit& visit, Address at, CUstream stream) {
  Allocation* allocation = record_for(visit, at);
  const std::optional<GpuStream> found = visit.stream(stream);
  if (!found || at == 0) return;
  judge_free(visit, allocation, [&] { device::free_async(visit.call, found->model, at); });
  if (allocation == nullptr) return;
  retire(visit, *allocation);
  found->context.watch->inspect_later(visit, *found, buffer_of(*allocation));
}

Allocation* note_allocation(Visit& visit, memory::Kind kind, Address at, uint64_t bytes, bool freeable) {
  GpuContext* context = visit.context();
  if (context == nullptr || at == 0 || bytes == 0) return nullptr;
  Allocation& allocation = add_record(visit, *context, {kind, at, bytes}, nullptr);
  if (!freeable) device::details_of(allocation).owner = device::Details::Owner::kOther;
  return &allocation;
}

void forget_allocations(Visit& visit, Address at, uint64_t bytes) {
  for (const Address end = at + bytes; at < end;) {
    Allocation* allocation = record_for(visit, at);
    if (allocation == nullptr || allocation->base != at || buffer_of(*allocation)->slot) return;
    at += allocation->size;
    visit.call.platform.memory.forget(*allocation);
  }
}

void free_memory_of(Visit& visit, GpuContext& context) {
  visit.call.hold_memory();
  visit.call.platform.memory.for_each_live([&](Allocation& allocation) {
    if (!device::belongs_to(allocation, context.model)) return;
    device::release(visit.call, allocation);
    retire(visit, allocation);
    if (!buffer_of(allocation)->slot) visit.call.platform.memory.forget(allocation);
  });
}

Allocation* guarded_allocation(Visit& visit, Address at) {
  Allocation* allocation = device::allocation_at(visit.call, at);
  return allocation != nullptr && buffer_of(*allocation)->slot ? allocation : nullptr;
}

void release_idle_slots(Visit& visit) {
  GpuContext* context = visit.context();
  if (context == nullptr || !context->device.slots) return;
  const OwnCalls own(context->real);
  context->device.slots->trim(0, host_clock(visit));
}

}  // namespace wg::gpu
