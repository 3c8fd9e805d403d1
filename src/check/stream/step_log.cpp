#include "check/stream/step_log.h"

#include <algorithm>
#include <atomic>

namespace wg::check {
namespace {

constexpr size_t kMostSteps = 1 << 14;

std::atomic<uint64_t> step_clock = 0;

}  // namespace

void StepLog::add(Footprint::Step::Kind kind, const engine::Context& context, const engine::Access& access) {
  using Kind = Footprint::Step::Kind;
  if (steps_.size() >= kMostSteps) return void(*this = StepLog(false));
  if (kind != Kind::kAccess || time_ == 0) time_ = ++step_clock;
  const auto cluster = static_cast<uint32_t>(context.block->cluster->index);
  if (kind != Kind::kReadsFlag && !polls_.empty()) polls_.erase(cluster);
  for (const Span& span : Spans(access.offsets, access.lanes, access.bytes, access.contiguous, access.used)) {
    const Footprint::Step step{.time = time_,
                               .allocation_id = access.allocation->id,
                               .at = access.allocation->base + access.origin + span.offset,
                               .bytes = span.bytes,
                               .cluster = cluster,
                               .site = context.frame->line_site(access.instr),
                               .kind = kind,
                               .use = static_cast<Footprint::Use>(access.op.use)};
    if (kind == Kind::kReadsFlag) {
      std::vector<size_t>& polls = polls_[cluster];
      const auto is_same = [&](size_t index) {
        return steps_[index].at == step.at && steps_[index].bytes == step.bytes;
      };
      if (const auto earlier = std::ranges::find_if(polls, is_same); earlier != polls.end()) {
        steps_[*earlier].time = time_;
        continue;
      }
      if (polls.size() < engine::kWarpSize) polls.push_back(steps_.size());
    }
    steps_.push_back(step);
  }
}

}  // namespace wg::check
