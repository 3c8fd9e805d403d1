#include "gpu/inspection.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <utility>
#include <vector>

#include "gpu/ordering.h"
#include "gpu/own_calls.h"
#include "gpu/sightings.h"
#include "gpu/watch.h"

namespace wg::gpu {
namespace {

constexpr uint64_t kOwnStreamId = 0;

/// A sentinel takes the host some microseconds, so at this pace they cost about a fortieth of its time.
constexpr auto kTimeBetweenSentinels = std::chrono::microseconds(200);
constexpr size_t kMostLaunchesTogether = 64, kMostCanariesTogether = Sentinel::kMostCanaries - 16;
constexpr size_t kMostUninspected = 64;
/// Of the launches that are alike. A program whose shapes keep changing gets only a share of them.
constexpr uint64_t kCloseForVendors = 2, kCloseForUsers = 64, kCloseAtFirst = 20'000, kCloseShare = 8;

void send_batch(HookedCall& hooked, Watch& watch, CUstream stream, uint64_t stream_id, Watch::Batch batch) {
  const std::function<CUresult()> launch_sentinels = watch.add(stream, stream_id, std::move(batch));
  require_success(hooked.drive(launch_sentinels), "launch its kernel for canaries");
}

Watch::Open& open_batch(const GpuStream& stream) {
  static uint64_t batches = 0;
  Watch::Open& open = stream.context.watch->open;
  if (open.number == 0) open = {++batches, stream.real, share(stream.model)};
  return open;
}

void add_to(Watch::Open& open, const BufferPtr& buffer) {
  if (!buffer->holds_slot() || buffer->slot->batch == open.number) return;
  const size_t before = open.batch.canaries.size();
  add_canaries(open.batch.canaries, buffer);
  if (open.batch.canaries.size() == before) return;
  buffer->slot->batch = open.number;
  ++buffer->slot->unsent;
  open.slots.push_back(buffer->slot);
}

/// Only its own thread can reach a per-thread stream, and any stream may be drawn into a capture.
bool can_wait(const GpuStream& stream) { return stream.real != CU_STREAM_PER_THREAD && captures_under_way == 0; }

}  // namespace

bool is_followed_closely(const PendingLaunch& launch) {
  static auto* const sightings = new Sightings;
  static const bool launches_block = std::getenv("CUDA_LAUNCH_BLOCKING") != nullptr;
  static uint64_t all = 0, close = 0;
  const bool is_early = sightings->add(Likeness(launch.shape) << launch.command->stack.id()) <
                        (launch.by_vendor ? kCloseForVendors : kCloseForUsers);
  if (++all; launches_block || launch.kernel->is_suspect) return true;
  if (!is_early || close >= kCloseAtFirst + all / kCloseShare) return false;
  ++close;
  return true;
}

void send_open_batch(HookedCall& hooked, GpuContext& context) {
  Watch& watch = *context.watch;
  if (watch.open.number == 0) return;
  Watch::Open open = std::exchange(watch.open, {});
  const GpuStream stream{open.real, *open.stream, context};
  watch.sent_at = std::chrono::steady_clock::now();
  watch.poll();
  open.batch.clock = open.stream->clock;
  const OwnCalls own(context.real);
  send_batch(hooked, watch, open.real, open.stream->label->id, std::move(open.batch));
  if (open.slots.empty()) return;
  const check::CommandPtr marker = mirror_marker(hooked, stream);
  for (const SlotPtr& slot : open.slots) {
    slot->busy.join(marker->clock);
    --slot->unsent;
  }
}

void send_other_batch(HookedCall& hooked, const GpuStream& stream) {
  for (const Watch::Open& open = stream.context.watch->open; open.number != 0 && open.stream.get() != &stream.model;)
    send_open_batch(hooked, stream.context);
}

void follow(HookedCall& hooked, const GpuStream& stream, std::span<PendingLaunch> launches,
            const check::StreamClock& clock, const std::vector<Canary>& traps, bool closely) {
  send_other_batch(hooked, stream);  // another thread may have opened one during the launch
  Watch::Open& open = open_batch(stream);
  for (const Canary& trap : traps) {
    open.batch.canaries.push_back(trap);
    ++open.slots.emplace_back(trap.buffer->slot)->unsent;
  }
  for (PendingLaunch& launch : launches) {
    for (const Pointer& pointer : launch.pointers) {
      const Buffer& buffer = *pointer.buffer;
      if (!pointer.freed && buffer.story.device == stream.context.device.ordinal && clock.covers(buffer.armed))
        add_to(open, pointer.buffer);
    }
    open.batch.launches.push_back(std::move(launch));
  }
  if (closely || !can_wait(stream) || open.batch.launches.size() >= kMostLaunchesTogether ||
      open.batch.canaries.size() >= kMostCanariesTogether ||
      std::chrono::steady_clock::now() - stream.context.watch->sent_at > kTimeBetweenSentinels)
    send_open_batch(hooked, stream.context);
}

void inspect_now(HookedCall& hooked, GpuContext& context, const std::vector<BufferPtr>& buffers) {
  Watch::Batch batch{.stack = hooked.call.stack()};
  for (const BufferPtr& buffer : buffers) {
    if (buffer->story.device == context.device.ordinal) add_canaries(batch.canaries, buffer);
  }
  if (batch.canaries.empty()) return;
  const OwnCalls own(context.real);
  send_batch(hooked, *context.watch, context.own_stream, kOwnStreamId, std::move(batch));
  if (hooked.drive([&] { return WG_DRIVER(cuStreamSynchronize)(context.own_stream); }) == CUDA_SUCCESS)
    context.watch->poll();
}

void inspect_later(HookedCall& hooked, const GpuStream& stream, const BufferPtr& buffer) {
  if (!buffer->slot || buffer->story.device != stream.context.device.ordinal) return;
  std::vector<BufferPtr>& uninspected = stream.context.watch->uninspected;
  uninspected.push_back(buffer);
  if (!can_wait(stream) && uninspected.size() < kMostUninspected / 2) return;
  Watch::Open& open = open_batch(stream);
  open.batch.stack = hooked.call.stack();
  std::erase_if(uninspected, [&](const BufferPtr& freed) {
    if (!stream.model.clock.covers(freed->slot->busy))
      return !freed->holds_slot() || uninspected.size() >= kMostUninspected;
    add_to(open, freed);
    return true;
  });
  if (!can_wait(stream) || open.batch.canaries.size() >= kMostCanariesTogether) send_open_batch(hooked, stream.context);
}

}  // namespace wg::gpu
