#include "gpu/allocations.h"

#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/memory/pool.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "device/model/work.h"
#include "device/queue/executor.h"
#include "device/queue/frees.h"
#include "device/queue/stream_memory.h"
#include "device/queue/submit.h"
#include "gpu/deep_checks.h"
#include "gpu/host_pages.h"
#include "gpu/inspection.h"
#include "gpu/ordering.h"
#include "gpu/own_calls.h"
#include "gpu/records.h"
#include "gpu/slots.h"
#include "support/likeness.h"

namespace wg::gpu {
namespace {

using memory::Allocation;

/// Of those that one line makes, one in this many has the same claim to guards as the first.
constexpr uint64_t kAllocationsPerGuard = 64;

/// No clock covers it.
constexpr check::CommandStamp kNotYet{.epoch = UINT32_MAX};

const check::StreamClock& host_clock() { return device::executor().host_clock(); }

/// Waits for all that the context has been given. Returns what that was, or nothing if it could not.
std::optional<check::StreamClock> drain(HookedCall& hooked, GpuContext& context) {
  send_open_batch(hooked, context);
  check::StreamClock all = context.model.all_work;
  const OwnCalls own(context.real, OwnCalls::kWaits);
  // A wait for the context would end every capture. A free waits too.
  CUdeviceptr token = 0;
  const bool has_token = captures_under_way != 0;
  const CUresult result = hooked.drive([&] {
    if (has_token && WG_DRIVER(cuMemAlloc)(&token, 1) == CUDA_SUCCESS) return WG_DRIVER(cuMemFree)(token);
    return WG_DRIVER_AS("cuCtxSynchronize", void)();
  });
  if (result != CUDA_SUCCESS) return std::nullopt;
  all.join(host_clock());
  return all;
}

/// How many allocations of this size the calling line has made before.
uint64_t& sightings_of(binary::HostStack stack, uint64_t bytes) {
  static auto* const sightings = new ByLikeness<uint64_t>;
  return (*sightings)[Likeness() << stack.id() << bytes];
}

/// Returns the last tenant.
Tenant move_in(Slot& slot, GpuContext& context, uint64_t bytes, const char* call, binary::HostStack stack) {
  drop_record(slot);
  const Tenant last = std::exchange(slot.tenant, {slot.base_for(bytes), bytes, call, stack});
  ++slot.tenants;
  slot.context = &context;
  slot.live = true;
  expect_look_ups(slot);
  return last;
}

/// Writes the canaries that the slot's last tenant has not left in place.
void arm(HookedCall& hooked, const Slot& slot, const Tenant& last, CUstream stream) {
  std::vector<Canary> canaries;
  add_canaries(canaries, slot);
  for (const Canary& canary : canaries) {
    if (canary.at < slot.tenant.base && last.base == slot.tenant.base) continue;
    require_success(hooked.drive([&] { return WG_DRIVER(cuMemsetD8Async)(canary.at, kCanary, canary.bytes, stream); }),
                    "write canaries");
  }
}

/// `after` is what the tenant's work will come after. `is_armed` is set if anything has been put in the stream.
Slot* take_slot(HookedCall& hooked, const GpuStream& stream, uint64_t bytes, const check::StreamClock& after,
                bool& is_armed) {
  GpuContext& context = stream.context;
  SlotPool& pool = *context.device.slots;
  const Watch& watch = *context.watch;
  const uint64_t seen = sightings_of(hooked.call.stack(), bytes)++;
  const OwnCalls own(context.real);
  const auto take = [&] {
    return pool.take(
        {bytes, hooked.call.stack(), after, watch.done, seen % kAllocationsPerGuard == 0, watch.open.batch.number});
  };
  Slot* slot = take();
  if (slot == nullptr) {
    pool.trim(0, drain(hooked, context).value_or(host_clock()));
    slot = take();
  }
  if (slot == nullptr) return nullptr;
  const Tenant last = move_in(*slot, context, bytes, hooked.call.name(), hooked.call.stack());
  is_armed = last.size != bytes;
  if (is_armed) {
    slot->armed = kNotYet;
    if (slot->unsent != 0) send_open_batch(hooked, context);
    arm(hooked, *slot, last, stream.real);
  }
  if (DeepChecks* deep = DeepChecks::instance()) deep->mark_unwritten(hooked, stream, slot->tenant, seen);
  return slot;
}

/// Whether the allocation can be ours. The driver has its own answers to a null pointer and an impossible size.
bool can_guard(const GpuContext& context, const CUdeviceptr* result, uint64_t bytes) {
  return context.device.slots && result != nullptr && bytes != 0 && bytes <= context.device.memory_bytes;
}

/// A pool that is shared with other processes, or of host memory, must stay the driver's.
bool is_plain(HookedCall& hooked, CUmemoryPool pool, const GpuDevice& device) {
  if (pool == nullptr && WG_DRIVER(cuDeviceGetMemPool)(&pool, device.ordinal) != CUDA_SUCCESS) return false;
  const auto own = hooked.mirror.plain_pools.find(pool);
  return pool == device.default_pool || (own != hooked.mirror.plain_pools.end() && own->second == device.ordinal);
}

/// The record for a free. That may fail, once the driver has shut down, and the program has still done its part.
Allocation* record_to_free(HookedCall& hooked, Address at) {
  Allocation* allocation = find_record(hooked, at);
  if (allocation != nullptr && hooked.mirror.exiting) device::details_of(*allocation).may_leak = false;
  return allocation;
}

/// `model_free` throws for a pointer that cannot be freed, having reported it.
void judge_free(HookedCall& hooked, Allocation* allocation, FunctionRef<void()> model_free) {
  const bool ours = allocation != nullptr && buffer_of(*allocation)->slot;
  if (allocation != nullptr && !ours) HostPages::instance().open(*buffer_of(*allocation));
  if (allocation == nullptr && (hooked.pass() || hooked.result() != CUDA_ERROR_INVALID_VALUE)) return;
  if (ours) hooked.answer(CUDA_ERROR_INVALID_VALUE);
  model_free();
  if (ours) hooked.answer(CUDA_SUCCESS);
  if (!ours && allocation != nullptr) device::address_space().forget(*allocation);
}

}  // namespace

void retire(HookedCall& hooked, const Allocation& allocation) {
  const BufferPtr& buffer = buffer_of(allocation);
  if (!buffer->slot) return;
  const check::Command& free = *static_cast<const device::Details&>(*allocation.details).free;  // NOLINT(*-downcast)
  free.stream ? buffer->slot->busy.add(free) : buffer->slot->busy.add(free.clock);
  hooked.mirror.devices.at(allocation.device).slots->give_back(*buffer->slot);
  if (DeepChecks* deep = DeepChecks::instance())
    deep->follow([id = allocation.id](snapshot::DryRunner& runner) { runner.freed(id); });
}

Slot* take_slot_in(HookedCall& hooked, const GpuStream& stream, uint64_t bytes) {
  const check::CommandPtr stretch = stretch_of(hooked, stream);
  bool is_armed = false;
  Slot* slot = take_slot(hooked, stream, bytes, stretch->clock, is_armed);
  if (slot != nullptr && is_armed) {
    send_other_batch(hooked, stream);
    const check::Command& arming = *stretch_of(hooked, stream);
    slot->armed = arming.stamp;
    slot->busy.add(arming);
  }
  if (!can_wait_for_sentinel(stream)) send_open_batch(hooked, stream.context);
  return slot;
}

Slot* take_slot_at_once(GpuContext& context, const check::Command& stretch, uint64_t bytes, const char* call,
                        binary::HostStack stack) {
  uint64_t& seen = sightings_of(stack, bytes);
  if (seen < DeepChecks::kMarkedFromOneLine || seen % kAllocationsPerGuard == 0) return nullptr;
  const Watch& watch = *context.watch;
  Slot* slot =
      context.device.slots->take({bytes, stack, stretch.clock, watch.done, false, watch.open.batch.number, true});
  if (slot == nullptr) return nullptr;
  ++seen;
  move_in(*slot, context, bytes, call, stack);
  return slot;
}

void allocate(HookedCall& hooked, CUdeviceptr* result, uint64_t bytes) {
  GpuContext* context = hooked.context();
  if (context == nullptr) return;
  if (!can_guard(*context, result, bytes)) {
    if (hooked.pass()) note_allocation(hooked, memory::Kind::kDevice, *result, bytes, true);
    return;
  }
  send_open_batch(hooked, *context);
  context->watch->done.join(host_clock());
  bool is_armed = false;
  Slot* slot = take_slot(hooked, {context->own_stream, *context->model.legacy_stream, *context}, bytes,
                         context->watch->done, is_armed);
  if (slot == nullptr) return hooked.answer(CUDA_ERROR_OUT_OF_MEMORY);
  Allocation& allocation = add_record(hooked, *context, *slot);
  device::details_of(allocation).may_leak = true;
  if (is_armed) {
    const OwnCalls own(context->real, OwnCalls::kWaits);
    require_success(hooked.drive([&] { return WG_DRIVER(cuStreamSynchronize)(context->own_stream); }),
                    "write canaries");
  }
  slot->armed = {};
  *result = allocation.base;
  hooked.answer(CUDA_SUCCESS);
}

void allocate_async(HookedCall& hooked, CUdeviceptr* result, uint64_t bytes, CUmemoryPool pool, CUstream stream) {
  const std::optional<GpuStream> found = stream_going_on(hooked, stream);
  if (!found || !is_plain(hooked, pool, found->context.device)) return;
  GpuContext& context = found->context;
  Allocation* allocation = nullptr;
  if (can_guard(context, result, bytes)) {
    Slot* slot = take_slot_in(hooked, *found, bytes);
    if (slot == nullptr) return hooked.answer(CUDA_ERROR_OUT_OF_MEMORY);
    allocation = &add_record(hooked, context, *slot);
    *result = allocation->base;
    hooked.answer(CUDA_SUCCESS);
  } else if (hooked.pass()) {
    allocation = note_allocation(hooked, memory::Kind::kDevice, *result, bytes, true);
  }
  if (allocation == nullptr) return;
  device::Submission submission = next_submission(hooked.call, found->model);
  enqueue_allocation(submission, *allocation, pools_of(context.model.device).default_pool);
  advance(found->model, submission.clock);
  device::Details& details = device::details_of(*allocation);
  details.context.reset();
  if (const SlotPtr& slot = buffer_of(*allocation)->slot) slot->busy.add(*details.allocation);
}

void free_device(HookedCall& hooked, Address at) {
  Allocation* allocation = record_to_free(hooked, at);
  // After a fault, the driver's answer to any pointer is that fault.
  GpuContext* context = hooked.context();
  if (context == nullptr || at == 0) return;
  if (const auto segment = hooked.mirror.hollow_segments.extract(at)) {
    segment.mapped()->arena.reset();
    hooked.answer(CUDA_SUCCESS);
    if (const std::optional<check::StreamClock> done = drain(hooked, *context)) hooked.learn(*context, *done);
    return;
  }
  // The model is about to learn that everything has run, including what other threads enqueue meanwhile.
  const bool waits = allocation != nullptr && allocation->live && !device::details_of(*allocation).pool;
  for (int tries = 0; waits && tries < 8; ++tries) {
    const std::optional<check::StreamClock> done = drain(hooked, *context);
    if (context->lost) return hooked.answer(WG_DRIVER(cuStreamQuery)(context->own_stream));
    if (!done || done->covers(context->model.all_work)) break;
  }
  judge_free(hooked, allocation, [&] { device::free_device(hooked.call, at); });
  if (allocation == nullptr) return;
  // Memory from a pool is freed without waiting, by a call that is in no stream.
  if (Slot* slot = buffer_of(*allocation)->slot.get())
    waits ? inspect_now(hooked, *context, {slot}) : slot->busy.add(context->model.all_work);
  retire(hooked, *allocation);
}

void free_async(HookedCall& hooked, Address at, CUstream stream) {
  Allocation* allocation = record_to_free(hooked, at);
  const std::optional<GpuStream> found = stream_going_on(hooked, stream);
  if (!found || at == 0) return;
  judge_free(hooked, allocation, [&] { device::free_async(hooked.call, found->model, at); });
  if (allocation == nullptr) return;
  retire(hooked, *allocation);
  if (const SlotPtr& slot = buffer_of(*allocation)->slot) inspect_later(hooked, *found, *slot);
}

Allocation* note_allocation(HookedCall& hooked, memory::Kind kind, Address at, uint64_t bytes, bool freeable) {
  GpuContext* context = hooked.context();
  if (context == nullptr || at == 0 || bytes == 0) return nullptr;
  Allocation& allocation = add_record(hooked, *context, kind, at, bytes);
  device::details_of(allocation).may_leak = freeable || kind == memory::Kind::kPinned;
  if (!freeable) device::details_of(allocation).owner = device::Details::Owner::kOther;
  return &allocation;
}

void forget_allocations(HookedCall& hooked, Address at, uint64_t bytes) {
  for (const Address end = at + bytes; at < end;) {
    Allocation* allocation = find_record(hooked, at);
    if (allocation == nullptr || allocation->base != at || buffer_of(*allocation)->slot) return;
    at += allocation->size;
    HostPages::instance().open(*buffer_of(*allocation));
    device::address_space().forget(*allocation);
  }
}

void free_memory_of(HookedCall& hooked, GpuContext& context) {
  hooked.call.hold_memory();
  device::address_space().for_each_live([&](Allocation& allocation) {
    if (!device::belongs_to(allocation, context.model)) return;
    device::release(hooked.call, allocation);
    retire(hooked, allocation);
    if (!buffer_of(allocation)->slot) device::address_space().forget(allocation);
  });
}

Allocation* guarded_allocation(HookedCall& hooked, Address at) {
  bring_up_to_date(hooked, at);
  Allocation* allocation = device::allocation_at(hooked.call, at);
  return allocation != nullptr && buffer_of(*allocation)->slot ? allocation : nullptr;
}

void release_idle_slots(HookedCall& hooked) {
  GpuContext* context = hooked.context();
  if (context == nullptr || !context->device.slots) return;
  const OwnCalls own(context->real);
  context->device.slots->trim(0, host_clock());
}

}  // namespace wg::gpu
