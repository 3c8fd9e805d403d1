#include "check/common/checked_launch.h"

#include <algorithm>
#include <utility>

namespace wg::check {

CheckedLaunch::CheckedLaunch(CheckedProcess& process, const engine::LaunchSpec& spec, StreamHooks hooks, bool checked)
    : process(process),
      checks(checked ? process.options.checks : CheckSet::none()),
      stream_hooks(std::move(hooks)),
      findings(spec, process.sink),
      clusters_(spec.grid.volume() / spec.cluster.volume()),
      sampled_clusters_(clusters_) {
  if (const uint64_t blocks = process.options.sample_blocks; blocks != 0) {
    sampled_clusters_ = std::clamp<uint64_t>(blocks / spec.cluster.volume(), 1, clusters_);
  }
  if (!checked) process.sink.add_stats({.unchecked_launches = 1});
  if (checked && sampled_clusters_ < clusters_) {
    process.sink.add_stats({.unchecked_blocks = (clusters_ - sampled_clusters_) * spec.cluster.volume()});
  }
}

bool CheckedLaunch::samples(const engine::Block& block) const {
  const uint64_t cluster = block.cluster->index;
  if (sampled_clusters_ == clusters_ || cluster == 0) return true;
  const auto reached = [&](uint64_t index) {
    return static_cast<unsigned __int128>(index) * (sampled_clusters_ - 1) / (clusters_ - 1);
  };
  return reached(cluster) != reached(cluster - 1);
}

void CheckedLaunch::on_pause() {
  if (!findings.on_first) findings.flush();
}

void CheckedLaunch::on_end(engine::Outcome /*outcome*/) { findings.flush(); }

}  // namespace wg::check
