#include "gpu/inspection.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include "device/queue/executor.h"
#include "gpu/mirrored_work.h"
#include "gpu/own_calls.h"
#include "gpu/watch.h"

namespace wg::gpu {
namespace {

constexpr uint64_t kOwnStreamId = 0;

/// A sentinel takes the host about ten microseconds, so at this pace they cost a hundredth of its time.
constexpr auto kTimeBetweenSentinels = std::chrono::milliseconds(1);
constexpr uint64_t kLaunchesPerLookAtClock = 4;
constexpr size_t kMostLaunchesTogether = 64, kMostCanariesTogether = Sentinel::kMostCanaries - 16;
constexpr size_t kMostUninspected = 64;

constexpr const char* kSending = "launch its kernel for canaries";

CUresult send_batch(HookedCall& hooked, Watch& watch, CUstream stream, uint64_t stream_id, Watch::Batch batch) {
  const std::function<CUresult()> launch_sentinels = watch.add(stream, stream_id, std::move(batch));
  return hooked.drive(launch_sentinels);
}

Watch::Open& open_batch(const GpuStream& stream) {
  static uint64_t batches = 0;
  Watch::Open& open = stream.context.watch->open;
  if (open) return open;
  open = {stream.real, share(stream.model), {.number = ++batches}};
  return open;
}

void add_to(Watch::Open& open, Slot& slot) {
  if (!slot.mapped || slot.batch == open.batch.number) return;
  if (open.slots.empty()) {
    open.slots.reserve(Sentinel::kMostCanaries / 2);
    open.batch.canaries.reserve(Sentinel::kMostCanaries);
  }
  add_canaries(open.batch.canaries, slot);
  slot.batch = open.batch.number;
  ++slot.unsent;
  open.slots.push_back(&slot);
}

bool is_on_device_of(const Slot& slot, const GpuContext& context) {
  return slot.context == &context || (slot.context != nullptr && &slot.context->device == &context.device);
}

/// Until then the stream's own thread must not capture or destroy it, or go on to another. Null stands for any.
void await_sends(HookedCall& hooked, GpuContext& context, const device::Stream* stream) {
  const auto matters = [&](const device::Stream* each) {
    return stream == nullptr || each == stream || each == context.model.legacy_stream.get();
  };
  while (std::ranges::any_of(context.watch->sending, matters))
    hooked.drive([] { return std::this_thread::yield(), CUDA_SUCCESS; });
}

/// What is done in its name orders the blocking streams in the model, and so it must on the GPU, where an allocation or
/// a free may put nothing in the stream.
void order_blocking_streams(HookedCall& hooked, const GpuStream& legacy) {
  if (legacy.model.clock.covers(legacy.context.model.blocking_work) || captures_under_way != 0) return;
  hooked.drive([&] { return WG_DRIVER(cuEventRecord)(legacy.context.own_event, legacy.real); });
  send_other_batch(hooked, legacy);
}

void send_if_due(HookedCall& hooked, const GpuStream& stream) {
  const Watch& watch = *stream.context.watch;
  const Watch::Batch& batch = watch.open.batch;
  const uint64_t launches = batch.launches.size() + batch.brief_count;
  if (!can_wait_for_sentinel(stream) || launches >= kMostLaunchesTogether ||
      batch.canaries.size() >= kMostCanariesTogether ||
      (launches % kLaunchesPerLookAtClock == 1 &&
       std::chrono::steady_clock::now() - watch.sent_at > kTimeBetweenSentinels))
    send_open_batch(hooked, stream.context);
}

}  // namespace

std::optional<GpuStream> stream_going_on(HookedCall& hooked, CUstream handle) {
  std::optional<GpuStream> found = hooked.stream(handle);
  if (!found) return found;
  send_other_batch(hooked, *found);
  if (found->real == CU_STREAM_LEGACY) order_blocking_streams(hooked, *found);
  return found;
}

std::optional<GpuStream> stream_after_sentinel(HookedCall& hooked, CUstream handle) {
  std::optional<GpuStream> found = hooked.stream(handle);
  if (!found) return found;
  send_open_batch(hooked, found->context);
  await_sends(hooked, found->context, &found->model);
  return found;
}

void send_all_batches(HookedCall& hooked) {
  // The list may grow while the lock is released.
  for (size_t index = 0; index < hooked.mirror.all_contexts.size(); ++index) {  // NOLINT(modernize-loop-convert)
    GpuContext& context = hooked.mirror.all_contexts[index];
    if (context.lost) continue;
    send_open_batch(hooked, context);
    await_sends(hooked, context, nullptr);
  }
}

/// Only its own thread can reach a per-thread stream, and any stream may be drawn into a capture.
bool can_wait_for_sentinel(const GpuStream& stream) {
  return stream.real != CU_STREAM_PER_THREAD && captures_under_way == 0;
}

const check::Command* stretch_going_on(const GpuContext& context, CUstream handle) {
  const Watch::Open& open = context.watch->open;
  const bool goes_on = open.stretch && open.real == (handle != nullptr ? handle : CU_STREAM_LEGACY) &&
                       open.real != CU_STREAM_PER_THREAD && captures_under_way == 0 && !context.lost &&
                       open.stretch->sequence == device::executor().commands();
  return goes_on ? open.stretch.get() : nullptr;
}

const check::CommandPtr& stretch_of(HookedCall& hooked, const GpuStream& stream) {
  Watch::Open& open = open_batch(stream);
  if (!open.stretch || open.stretch->sequence != device::executor().commands()) {
    open.stretch = mirror_marker(hooked, stream);
    open.stretch_number = BriefLaunches::instance().add(open.stretch);
    stream.context.watch->done.join(device::executor().host_clock());
  }
  return open.stretch;
}

void send_open_batch(HookedCall& hooked, GpuContext& context) {
  Watch& watch = *context.watch;
  while (watch.open && std::ranges::count(watch.sending, watch.open.stream.get()) != 0)
    await_sends(hooked, context, watch.open.stream.get());
  if (!watch.open) return;
  Watch::Open open = std::exchange(watch.open, {});
  if (open.slots.empty() && open.batch.launches.empty() && open.batch.brief_count == 0) return;
  watch.sent_at = std::chrono::steady_clock::now();
  watch.poll();
  open.batch.clock = open.stream->clock;
  const OwnCalls own(context.real);
  watch.sending.push_back(open.stream.get());
  const CUresult result = send_batch(hooked, watch, open.real, open.stream->label->id, std::move(open.batch));
  std::erase(watch.sending, open.stream.get());
  require_success(result, kSending);
  if (open.slots.empty()) return;
  const check::CommandPtr marker = mirror_marker(hooked, {open.real, *open.stream, context});
  for (Slot* slot : open.slots) {
    slot->busy.add(*marker);
    --slot->unsent;
  }
}

void send_other_batch(HookedCall& hooked, const GpuStream& stream) {
  const Watch& watch = *stream.context.watch;
  do {
    if (watch.open && watch.open.stream.get() != &stream.model) send_open_batch(hooked, stream.context);
    if (!watch.sending.empty()) await_sends(hooked, stream.context, &stream.model);
  } while (watch.open && watch.open.stream.get() != &stream.model);
}

void follow(HookedCall& hooked, const GpuStream& stream, std::span<PendingLaunch> launches,
            const check::StreamClock& clock, const std::vector<Canary>& traps, bool closely) {
  send_other_batch(hooked, stream);  // another thread may have opened one during the launch
  Watch::Open& open = open_batch(stream);
  for (const Canary& trap : traps) {
    open.batch.canaries.push_back(trap);
    ++open.slots.emplace_back(slot_at(trap.at))->unsent;
  }
  for (PendingLaunch& launch : launches) {
    for (const Pointer& pointer : launch.pointers) {
      Slot* slot = !pointer.freed && pointer.buffer->holds_slot() ? pointer.buffer->slot.get() : nullptr;
      if (slot != nullptr && is_on_device_of(*slot, stream.context) && clock.covers(slot->armed)) add_to(open, *slot);
    }
    open.batch.launches.push_back(std::move(launch));
  }
  closely ? send_open_batch(hooked, stream.context) : send_if_due(hooked, stream);
}

void follow_briefly(HookedCall& hooked, const GpuStream& stream, BriefLaunch launch,
                    std::span<const BriefPointer> pointers, std::shared_ptr<const GraphRoutine> graph) {
  send_other_batch(hooked, stream);
  const check::Command& stretch = *stretch_of(hooked, stream);
  Watch::Open& open = stream.context.watch->open;
  launch.stretch = open.stretch_number;
  launch.batch = open.batch.number;
  const size_t kernels = graph ? graph->launches.size() : launch.kernel != nullptr ? 1 : 0;
  for (const BriefPointer& pointer : pointers) {
    pointer.slot->busy.add(stretch);
    if (kernels != 0 && is_on_device_of(*pointer.slot, stream.context)) add_to(open, *pointer.slot);
  }
  const uint64_t number = BriefLaunches::instance().add(launch, pointers, std::move(graph));
  if (kernels == 0) return;
  open.batch.brief_kernels += kernels;
  if (open.batch.brief_count++ == 0) open.batch.first_brief = number;
  send_if_due(hooked, stream);
}

void inspect_now(HookedCall& hooked, GpuContext& context, const std::vector<Slot*>& slots) {
  Watch::Batch batch{.stack = hooked.call.stack()};
  for (const Slot* slot : slots) {
    if (slot->mapped && is_on_device_of(*slot, context)) add_canaries(batch.canaries, *slot);
  }
  if (batch.canaries.empty()) return;
  const OwnCalls own(context.real, OwnCalls::kWaits);
  require_success(send_batch(hooked, *context.watch, context.own_stream, kOwnStreamId, std::move(batch)), kSending);
  if (hooked.drive([&] { return WG_DRIVER(cuStreamSynchronize)(context.own_stream); }) == CUDA_SUCCESS)
    context.watch->poll();
}

void inspect_later(HookedCall& hooked, const GpuStream& stream, Slot& slot) {
  if (!is_on_device_of(slot, stream.context) || captures_under_way != 0) return;
  send_other_batch(hooked, stream);
  Watch::Open& open = open_batch(stream);
  open.batch.stack = hooked.call.stack();
  if (slot.batch == open.batch.number) return;
  std::vector<Slot*>& uninspected = stream.context.watch->uninspected;
  uninspected.push_back(&slot);
  std::erase_if(uninspected, [&](Slot* freed) {
    if (freed->live || !freed->busy.is_before(stream.model.clock))
      return freed->live || uninspected.size() >= kMostUninspected;
    add_to(open, *freed);
    return true;
  });
  if (!can_wait_for_sentinel(stream) || open.batch.canaries.size() >= kMostCanariesTogether)
    send_open_batch(hooked, stream.context);
}

}  // namespace wg::gpu
