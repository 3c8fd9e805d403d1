#include "check/stream/cluster_phases.h"

#include <algorithm>

namespace wg::check {

void ClusterPhases::reset(uint32_t blocks, uint32_t warps_per_block) {
  warps_.assign(size_t{blocks} * warps_per_block, {});
  warps_per_block_ = warps_per_block;
  untriggered_blocks_ = (1U << blocks) - 1;
  fenced_ = 0;
  news_ = heard_ = waited_ = fenced_system_ = false;
}

void ClusterPhases::hold(const engine::Warp& warp, const Footprint::Touch& what, const engine::Access& access,
                         const Spans& spans) {
  const memory::Address start = access.allocation->base + access.origin;
  if (spans.is_scattered() && access.issuers == 0) {
    held_.push_back({what, start, index_of(warp), spans.lane_bytes(), spans.lanes()});
    scattered_.push_back({spans.offsets(), {access.allocation->base, access.allocation->size}});
  } else {
    for (const Span span : spans) held_.push_back({what, start + span.offset, index_of(warp), span.bytes});
  }
  held_spans_ += spans.count();
}

void ClusterPhases::flush(FootprintRecorder& recorder, bool ended) {
  if (held_.empty()) return;
  const Scattered* next = scattered_.data();
  for (size_t time = 0; time < held_.size(); ++time) {
    Held& access = held_[time];
    const WarpState& warp = warps_[access.warp];
    if (ended && time >= warp.signalled) {
      access.what.phase.release = Footprint::Release::kLate;
    } else if (ended && time >= warp.released && access.what.use != Footprint::Use::kRead) {
      access.what.phase.release = Footprint::Release::kUnfenced;
    }
    if (access.lanes == 0) {
      recorder.record(access.what, access.start, access.lane_bytes);
      continue;
    }
    const auto& [offsets, allocation] = *next++;
    DenseBits* bits = recorder.dense_bits_for(access.what, allocation, access.lanes);
    bits != nullptr
        ? bits->set(access.start, offsets, access.lanes, access.lane_bytes)
        : recorder.record(access.what, access.start, Spans(offsets, access.lanes, access.lane_bytes, false));
  }
  held_.clear();
  scattered_.clear();
  held_spans_ = 0;
  fenced_ = 0;
  for (WarpState& warp : warps_) warp.published = warp.signalled = warp.released = 0;
}

void ClusterPhases::read_flag(const engine::Warp& warp) {
  heard_ = true;
  catch_up(warp);
}

void ClusterPhases::signal(WarpState& warp, size_t until) const {
  warp.signalled = std::max(warp.signalled, until);
  warp.released = std::max(warp.released, std::min(until, fenced_));
}

void ClusterPhases::write_flag(const engine::Warp& warp) {
  signal(warps_[index_of(warp)], held_.size());
  if (!std::exchange(news_, false)) return;
  for (WarpState& other : warps_) signal(other, other.published);
}

void ClusterPhases::fence(engine::Scope scope) {
  fenced_system_ |= scope == engine::Scope::kSystem;
  news_ |= std::exchange(fenced_, held_.size()) != held_.size();
}

void ClusterPhases::wait_for_primary(const engine::Warp& warp) {
  waited_ = true;
  warps_[index_of(warp)].phase.unwaited = false;
}

void ClusterPhases::launch_dependents(const engine::Warp& warp) {
  warps_[index_of(warp)].phase.triggered = true;
  if (!waited_ && !heard_) untriggered_blocks_ &= ~(1U << warp.block->rank);
}

void ClusterPhases::publish(const engine::Warp& warp) {
  news_ |= std::exchange(warps_[index_of(warp)].published, held_.size()) != held_.size();
}

void ClusterPhases::catch_up(const engine::Warp& warp) {
  Footprint::Phase& phase = warps_[index_of(warp)].phase;
  phase.unheard = !heard_;
  phase.unwaited = !waited_;
}

}  // namespace wg::check
