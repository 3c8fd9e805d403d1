#include "gpu/watch.h"

#include <algorithm>

#include "device/platform.h"
#include "gpu/findings.h"
#include "gpu/ordering.h"

namespace wg::gpu {
namespace {

constexpr uint64_t kOwnStreamId = 0;
constexpr size_t kInspectedTogether = Sentinel::kMostCanaries / 2, kMostUninspected = 64;

}  // namespace

void Watch::send(Visit& visit, CUstream stream, uint64_t stream_id, Batch batch) {
  const std::vector<Canary> canaries = batch.canaries;  // the batch may be gone before the last sentinel is out
  const uint32_t first = batch.first_serial = serial_ + 1;
  const auto count = static_cast<uint32_t>((std::max<size_t>(canaries.size(), 1) - 1) / Sentinel::kMostCanaries + 1);
  batch.last_serial = serial_ += count;
  pending_[stream_id].push_back(std::move(batch));
  const CUresult result = visit.drive([&] {
    CUresult each = CUDA_SUCCESS;
    for (uint32_t part = 0; part < count && each == CUDA_SUCCESS; ++part) {
      const std::span rest = std::span(canaries).subspan(part * Sentinel::kMostCanaries);
      each =
          sentinel_.launch(stream, stream_id, first + part, rest.first(std::min(rest.size(), Sentinel::kMostCanaries)));
    }
    return each;
  });
  require_success(result, "launch its kernel for canaries");
}

void Watch::follow(Visit& visit, const GpuStream& stream, std::vector<Suspect> launches, const order::Clock& clock,
                   std::vector<Canary> traps) {
  poll();
  std::vector<BufferPtr> buffers;
  for (const Suspect& launch : launches) {
    for (const Pointer& pointer : launch.pointers) {
      const Buffer& buffer = *pointer.buffer;
      const bool own_device = buffer.story.device == stream.context.device.ordinal;
      if (!pointer.freed && buffer.holds_slot() && own_device && clock.covers(buffer.armed))
        buffers.push_back(pointer.buffer);
    }
  }
  std::ranges::sort(buffers);
  buffers.erase(std::ranges::unique(buffers).begin(), buffers.end());
  Batch batch{.launches = std::move(launches), .canaries = std::move(traps)};
  for (const BufferPtr& buffer : buffers) add_canaries(batch.canaries, buffer);
  for (const Canary& canary : batch.canaries) canary.buffer->slot->busy.join(clock);
  const OwnCalls own(stream.context.real);
  send(visit, stream.real, stream.model.label->id, std::move(batch));
}

void Watch::inspect_now(Visit& visit, GpuContext& context, const std::vector<BufferPtr>& buffers) {
  Batch batch{.stack = visit.call.stack()};
  for (const BufferPtr& buffer : buffers) {
    if (buffer->story.device == context.device.ordinal) add_canaries(batch.canaries, buffer);
  }
  if (batch.canaries.empty()) return;
  const OwnCalls own(context.real);
  send(visit, context.own_stream, kOwnStreamId, std::move(batch));
  if (visit.drive([&] { return WG_DRIVER(cuStreamSynchronize)(context.own_stream); }) == CUDA_SUCCESS) poll();
}

void Watch::inspect_later(Visit& visit, const GpuStream& stream, const BufferPtr& buffer) {
  if (!buffer->slot || buffer->story.device != stream.context.device.ordinal) return;
  uninspected_.push_back(buffer);
  if (uninspected_.size() % kInspectedTogether != 0) return;
  const order::Clock clock = mirror_marker(visit, stream)->clock;
  Batch batch{.stack = visit.call.stack()};
  std::erase_if(uninspected_, [&](const BufferPtr& freed) {
    if (!clock.covers(freed->slot->busy)) return !freed->holds_slot() || uninspected_.size() >= kMostUninspected;
    add_canaries(batch.canaries, freed);
    return true;
  });
  if (batch.canaries.empty()) return;
  for (const Canary& canary : batch.canaries) canary.buffer->slot->busy.join(clock);
  const OwnCalls own(stream.context.real);
  send(visit, stream.real, stream.model.label->id, std::move(batch));
}

void Watch::judge(const Sentinel::Hit& hit) {
  for (auto& [stream, batches] : pending_) {
    for (Batch& batch : batches) {
      if (hit.serial - batch.first_serial > batch.last_serial - batch.first_serial) continue;
      const size_t index = (hit.serial - batch.first_serial) * Sentinel::kMostCanaries + hit.index;
      if (index >= batch.canaries.size()) return;
      const Canary& canary = batch.canaries[index];
      return report_overwrite(platform_, batch.launches, *canary.buffer, canary.at + hit.offset, batch.stack);
    }
  }
}

void Watch::poll() {
  // A sentinel's hits come before its progress, so the progress is read first.
  std::vector<std::pair<uint64_t, size_t>> finished;
  for (const auto& [stream, batches] : pending_) {
    size_t count = 0;
    while (count < batches.size() && sentinel_.has_run(stream, batches[count].last_serial)) ++count;
    if (count != 0) finished.emplace_back(stream, count);
  }
  for (const Sentinel::Hit& hit : sentinel_.take_hits()) judge(hit);
  for (const auto& [stream, count] : finished) {
    std::deque<Batch>& batches = pending_[stream];
    for (size_t done = 0; done < count; ++done, batches.pop_front()) {
      for (const Suspect& launch : batches.front().launches) report_stale_pointers(platform_, launch);
    }
    if (batches.empty()) pending_.erase(stream);
  }
}

void Watch::report_fault(CUresult result, binary::HostStack noticed) {
  std::vector<const Suspect*> running;
  for (const auto& [stream, batches] : pending_) {
    const auto first = std::ranges::find_if(batches, [](const Batch& batch) { return !batch.launches.empty(); });
    if (first == batches.end()) continue;
    for (const Suspect& launch : first->launches) running.push_back(&launch);
  }
  gpu::report_fault(platform_, result, std::move(running), noticed);
  pending_.clear();
}

}  // namespace wg::gpu
