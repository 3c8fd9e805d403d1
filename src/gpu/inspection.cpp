#include "gpu/inspection.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "gpu/ordering.h"
#include "gpu/own_calls.h"
#include "gpu/watch.h"

namespace wg::gpu {
namespace {

constexpr uint64_t kOwnStreamId = 0;

constexpr size_t kInspectedTogether = Sentinel::kMostCanaries / 2, kMostUninspected = 64;

void send_batch(HookedCall& hooked, Watch& watch, CUstream stream, uint64_t stream_id, Watch::Batch batch) {
  const std::function<CUresult()> launch_sentinels = watch.add(stream, stream_id, std::move(batch));
  require_success(hooked.drive(launch_sentinels), "launch its kernel for canaries");
}

}  // namespace

void follow(HookedCall& hooked, const GpuStream& stream, std::vector<PendingLaunch> launches,
            const check::StreamClock& clock, std::vector<Canary> traps) {
  stream.context.watch->poll();
  std::vector<BufferPtr> buffers;
  for (const PendingLaunch& launch : launches) {
    for (const Pointer& pointer : launch.pointers) {
      const Buffer& buffer = *pointer.buffer;
      const bool own_device = buffer.story.device == stream.context.device.ordinal;
      if (!pointer.freed && buffer.holds_slot() && own_device && clock.covers(buffer.armed))
        buffers.push_back(pointer.buffer);
    }
  }
  std::ranges::sort(buffers);
  buffers.erase(std::ranges::unique(buffers).begin(), buffers.end());
  Watch::Batch batch{.launches = std::move(launches), .canaries = std::move(traps)};
  for (const BufferPtr& buffer : buffers) add_canaries(batch.canaries, buffer);
  for (const Canary& canary : batch.canaries) canary.buffer->slot->busy.join(clock);
  const OwnCalls own(stream.context.real);
  send_batch(hooked, *stream.context.watch, stream.real, stream.model.label->id, std::move(batch));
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
  if (uninspected.size() % kInspectedTogether != 0) return;
  const check::StreamClock clock = mirror_marker(hooked, stream)->clock;
  Watch::Batch batch{.stack = hooked.call.stack()};
  std::erase_if(uninspected, [&](const BufferPtr& freed) {
    if (!clock.covers(freed->slot->busy)) return !freed->holds_slot() || uninspected.size() >= kMostUninspected;
    add_canaries(batch.canaries, freed);
    return true;
  });
  if (batch.canaries.empty()) return;
  for (const Canary& canary : batch.canaries) canary.buffer->slot->busy.join(clock);
  const OwnCalls own(stream.context.real);
  send_batch(hooked, *stream.context.watch, stream.real, stream.model.label->id, std::move(batch));
}

}  // namespace wg::gpu
