#include "gpu/watch.h"

#include <algorithm>

#include "device/model/run.h"
#include "gpu/brief_launches.h"
#include "gpu/findings.h"

namespace wg::gpu {

std::vector<PendingLaunch>& Watch::Batch::all_launches() {
  if (std::exchange(brief_count, 0) != 0) BriefLaunches::instance().expand(number, first_brief, launches);
  return launches;
}

std::function<CUresult()> Watch::add(CUstream stream, uint64_t stream_id, Batch batch) {
  device::run_sink().add_stats({.launches = batch.brief_kernels});
  std::vector<Sentinel::Range> ranges;  // the batch may be gone before the last sentinel is out
  ranges.reserve(batch.canaries.size());
  for (const Canary& canary : batch.canaries) ranges.push_back(Sentinel::range_of(canary));
  const uint32_t first = batch.first_serial = serial_ + 1;
  const auto count = static_cast<uint32_t>((std::max<size_t>(ranges.size(), 1) - 1) / Sentinel::kMostCanaries + 1);
  batch.last_serial = serial_ += count;
  const auto earlier = pending_.find(stream_id);
  const uint32_t word = batch.word =
      earlier != pending_.end() ? earlier->second.back().word : sentinel_.take_word(first);
  pending_[stream_id].push_back(std::move(batch));
  return [this, stream, word, first, count, ranges = std::move(ranges)] {
    CUresult each = CUDA_SUCCESS;
    for (uint32_t part = 0; part < count && each == CUDA_SUCCESS; ++part) {
      const std::span rest = std::span(ranges).subspan(part * Sentinel::kMostCanaries);
      each = sentinel_.launch(stream, word, first + part, rest.first(std::min(rest.size(), Sentinel::kMostCanaries)));
    }
    return each;
  };
}

void Watch::judge(const Sentinel::Hit& hit) {
  for (auto& [stream, batches] : pending_) {
    for (Batch& batch : batches) {
      if (hit.serial - batch.first_serial > batch.last_serial - batch.first_serial) continue;
      const size_t index = (hit.serial - batch.first_serial) * Sentinel::kMostCanaries + hit.index;
      if (index >= batch.canaries.size()) return;
      const Canary& canary = batch.canaries[index];
      return report_overwrite(batch.all_launches(), canary.tenant, canary.at + hit.offset, batch.stack);
    }
  }
}

void Watch::poll() {
  // A sentinel's hits come before its progress, so the progress is read first.
  std::vector<std::pair<uint64_t, size_t>> finished;
  for (const auto& [stream, batches] : pending_) {
    size_t count = 0;
    while (count < batches.size() && sentinel_.has_run(batches[count].word, batches[count].last_serial)) ++count;
    if (count != 0) finished.emplace_back(stream, count);
  }
  for (const Sentinel::Hit& hit : sentinel_.take_hits()) judge(hit);
  for (const auto& [stream, count] : finished) {
    std::deque<Batch>& batches = pending_[stream];
    if (count == batches.size()) sentinel_.give_back(batches.front().word);
    for (size_t index = 0; index < count; ++index, batches.pop_front()) {
      done.join(batches.front().clock);
      for (const PendingLaunch& launch : batches.front().launches) report_stale_pointers(launch);
    }
    if (batches.empty()) pending_.erase(stream);
  }
}

void Watch::report_fault(CUresult result, binary::HostStack noticed, std::span<const PendingLaunch> launching) {
  device::run_sink().add_stats({.launches = open.batch.brief_kernels});
  if (open) pending_[open.stream->label->id].push_back(std::exchange(open, {}).batch);
  std::vector<const PendingLaunch*> running;
  for (auto& [stream, batches] : pending_) {
    const auto first = std::ranges::find_if(batches, [](Batch& batch) { return !batch.all_launches().empty(); });
    if (first == batches.end()) continue;
    for (const PendingLaunch& launch : first->launches) running.push_back(&launch);
  }
  if (running.empty()) {
    for (const PendingLaunch& launch : launching) running.push_back(&launch);
  }
  gpu::report_fault(result, std::move(running), noticed);
  pending_.clear();
}

}  // namespace wg::gpu
