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
#include "device/queue/watchdogs.h"
#include "gpu/inspection.h"
#include "gpu/ordering.h"
#include "gpu/own_calls.h"
#include "gpu/sightings.h"
#include "gpu/slots.h"

namespace wg::gpu {
namespace {

using memory::Allocation;

/// Of those that one line makes, one in this many has the same claim to guards as the first.
constexpr uint64_t kAllocationsPerGuard = 64;

const check::StreamClock& host_clock() { return device::executor().host_clock(); }

Allocation& add_record(HookedCall& hooked, GpuContext& context, memory::AddressSpace::Placement placement,
                       SlotPtr slot) {
  placement.device = context.device.ordinal;
  const bool on_host = placement.kind == memory::Kind::kManaged || placement.kind == memory::Kind::kPinned ||
                       placement.kind == memory::Kind::kRegistered;
  std::shared_ptr<uint8_t> storage(std::shared_ptr<uint8_t>(),
                                   on_host ? reinterpret_cast<uint8_t*>(placement.base) : nullptr);
  hooked.call.hold_memory();
  Allocation& allocation = device::address_space().place(placement, std::move(storage), hooked.call.origin());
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

Allocation& add_guarded(HookedCall& hooked, GpuContext& context, SlotPtr slot, uint64_t bytes) {
  const memory::AddressSpace::Placement placement{memory::Kind::kDevice, slot->base_for(bytes), bytes, kGuardBytes};
  return add_record(hooked, context, placement, std::move(slot));
}

/// Waits for all that the context has been given. Returns what that was, or nothing if it could not.
std::optional<check::StreamClock> drain(HookedCall& hooked, GpuContext& context) {
  send_open_batch(hooked, context);
  check::StreamClock all = context.model.all_work;
  const auto synchronise = WG_DRIVER_AS("cuCtxSynchronize", void);
  if (captures_under_way != 0 || hooked.drive(synchronise) != CUDA_SUCCESS) return std::nullopt;
  all.join(host_clock());
  return all;
}

/// How many allocations of this size the calling line has made before.
uint64_t count_sighting(HookedCall& hooked, uint64_t bytes) {
  static auto* const sightings = new Sightings;
  return sightings->add(Likeness() << hooked.call.stack().id() << bytes);
}

SlotPtr take_slot(HookedCall& hooked, GpuContext& context, uint64_t bytes, check::StreamClock after, uint64_t seen) {
  SlotPool& pool = *context.device.slots;
  const Watch& watch = *context.watch;
  const bool is_novel = seen == 0 || seen % kAllocationsPerGuard == kAllocationsPerGuard - 1;
  after.join(watch.done);
  after.join(device::seen_by_watchdogs());
  SlotPtr slot = pool.take({bytes, after, watch.done, is_novel, watch.open.number});
  if (!slot) {
    pool.trim(0, drain(hooked, context).value_or(host_clock()));
    slot = pool.take({bytes, after, watch.done, is_novel, watch.open.number});
  }
  if (slot && slot->unsent != 0 && slot->armed_for != bytes) send_open_batch(hooked, context);
  return slot;
}

/// Writes the canaries, unless the slot's last tenant has left the same. Returns whether it enqueued anything.
bool arm(HookedCall& hooked, const BufferPtr& buffer, CUstream stream) {
  const Allocation& story = buffer->story;
  std::vector<Canary> canaries;
  if (std::exchange(buffer->slot->armed_for, story.size) != story.size) add_canaries(canaries, buffer);
  const bool marks = device::run_options().checks_deeply() && story.size >= sizeof kUnwritten;
  if (canaries.empty() && !marks) return false;
  const CUresult result = hooked.drive([&] {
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
bool is_plain(HookedCall& hooked, CUmemoryPool pool, const GpuDevice& device) {
  if (pool == nullptr && WG_DRIVER(cuDeviceGetMemPool)(&pool, device.ordinal) != CUDA_SUCCESS) return false;
  const auto own = hooked.mirror.plain_pools.find(pool);
  return pool == device.default_pool || (own != hooked.mirror.plain_pools.end() && own->second == device.ordinal);
}

/// The record that judges a free of `at`. Null for memory that only the driver knows, such as a graph's.
Allocation* record_for(HookedCall& hooked, Address at) {
  hooked.call.hold_memory();
  return at != 0 ? device::address_space().find(at) : nullptr;
}

/// `model_free` throws for a pointer that cannot be freed, having reported it.
void judge_free(HookedCall& hooked, Allocation* allocation, FunctionRef<void()> model_free) {
  const bool ours = allocation != nullptr && buffer_of(*allocation)->slot;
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
  buffer->slot->busy.join(static_cast<const device::Details&>(*allocation.details).free->clock);  // NOLINT(*-downcast)
  hooked.mirror.devices.at(allocation.device).slots->give_back(buffer->slot);
}

void allocate(HookedCall& hooked, CUdeviceptr* result, uint64_t bytes) {
  GpuContext* context = hooked.context();
  if (context == nullptr) return;
  if (!can_guard(*context, result, bytes)) {
    if (hooked.pass()) note_allocation(hooked, memory::Kind::kDevice, *result, bytes, true);
    return;
  }
  const OwnCalls own(context->real);
  send_open_batch(hooked, *context);
  SlotPtr slot = take_slot(hooked, *context, bytes, host_clock(), count_sighting(hooked, bytes));
  if (!slot) return hooked.answer(CUDA_ERROR_OUT_OF_MEMORY);
  const Allocation& allocation = add_guarded(hooked, *context, std::move(slot), bytes);
  if (arm(hooked, buffer_of(allocation), context->own_stream))
    require_success(hooked.drive([&] { return WG_DRIVER(cuStreamSynchronize)(context->own_stream); }),
                    "write canaries");
  *result = allocation.base;
  hooked.answer(CUDA_SUCCESS);
}

void allocate_async(HookedCall& hooked, CUdeviceptr* result, uint64_t bytes, CUmemoryPool pool, CUstream stream) {
  const std::optional<GpuStream> found = hooked.stream_going_on(stream);
  if (found && is_plain(hooked, pool, found->context.device)) allocate_in_slot(hooked, result, bytes, *found);
}

void allocate_in_slot(HookedCall& hooked, CUdeviceptr* result, uint64_t bytes, const GpuStream& stream) {
  GpuContext& context = stream.context;
  const OwnCalls own(context.real);
  Allocation* allocation = nullptr;
  if (can_guard(context, result, bytes)) {
    SlotPtr slot = take_slot(hooked, context, bytes, next_place(stream.model), count_sighting(hooked, bytes));
    if (!slot) return hooked.answer(CUDA_ERROR_OUT_OF_MEMORY);
    allocation = &add_guarded(hooked, context, std::move(slot), bytes);
    // A framework may give the memory to another stream at once, whose results the marks must not overwrite.
    if (arm(hooked, buffer_of(*allocation), stream.real) && device::run_options().checks_deeply())
      hooked.wait_unseen(stream);
    *result = allocation->base;
    hooked.answer(CUDA_SUCCESS);
  } else if (hooked.pass()) {
    allocation = note_allocation(hooked, memory::Kind::kDevice, *result, bytes, true);
  }
  if (allocation == nullptr) return;
  device::Submission submission = next_submission(hooked.call, stream.model);
  enqueue_allocation(submission, *allocation, pools_of(context.model.device).default_pool);
  advance(stream.model, submission.clock);
  device::Details& details = device::details_of(*allocation);
  details.context.reset();
  Buffer& buffer = *buffer_of(*allocation);
  buffer.armed = details.allocation->stamp;
  if (buffer.slot) buffer.slot->busy.join(submission.clock);
}

void free_device(HookedCall& hooked, Address at) {
  Allocation* allocation = record_for(hooked, at);
  // After a fault, the driver's answer to any pointer is that fault.
  GpuContext* context = hooked.context();
  if (context == nullptr || at == 0) return;
  if (hooked.mirror.hollow_segments.erase(at) != 0) {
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
  if (!waits && buffer_of(*allocation)->slot) buffer_of(*allocation)->slot->busy.join(context->model.all_work);
  if (waits) inspect_now(hooked, *context, {buffer_of(*allocation)});
  retire(hooked, *allocation);
}

void free_async(HookedCall& hooked, Address at, CUstream stream) {
  Allocation* allocation = record_for(hooked, at);
  const std::optional<GpuStream> found = hooked.stream_going_on(stream);
  if (!found || at == 0) return;
  judge_free(hooked, allocation, [&] { device::free_async(hooked.call, found->model, at); });
  if (allocation == nullptr) return;
  retire(hooked, *allocation);
  inspect_later(hooked, *found, buffer_of(*allocation));
}

Allocation* note_allocation(HookedCall& hooked, memory::Kind kind, Address at, uint64_t bytes, bool freeable) {
  GpuContext* context = hooked.context();
  if (context == nullptr || at == 0 || bytes == 0) return nullptr;
  Allocation& allocation = add_record(hooked, *context, {kind, at, bytes}, nullptr);
  if (!freeable) device::details_of(allocation).owner = device::Details::Owner::kOther;
  return &allocation;
}

void forget_allocations(HookedCall& hooked, Address at, uint64_t bytes) {
  for (const Address end = at + bytes; at < end;) {
    Allocation* allocation = record_for(hooked, at);
    if (allocation == nullptr || allocation->base != at || buffer_of(*allocation)->slot) return;
    at += allocation->size;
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
