#include "check/common/checked_launch.h"

#include <algorithm>
#include <utility>

#include "engine/simt/grid.h"

namespace wg::check {

CheckedLaunch::CheckedLaunch(CheckedProcess& process, const engine::LaunchSpec& spec, LaunchHooks hooks,
                             CheckSet checks, report::Sink& sink)
    : process(process),
      checks(checks),
      hooks(std::move(hooks)),
      sink(sink),
      findings(spec, sink),
      clusters_(spec.grid.volume() / spec.cluster.volume()),
      sampled_clusters_(clusters_) {
  if (const uint64_t blocks = process.options.sample_blocks; blocks != 0) {
    sampled_clusters_ = std::clamp<uint64_t>(blocks / spec.cluster.volume(), 1, clusters_);
  }
  if (checks != CheckSet::none() && sampled_clusters_ < clusters_) {
    sink.add_stats({.unchecked_blocks = (clusters_ - sampled_clusters_) * spec.cluster.volume()});
  }
}

bool CheckedLaunch::samples(const engine::Block& block) const { return samples_cluster(block.cluster->index); }

bool CheckedLaunch::samples_cluster(uint64_t cluster) const {
  if (sampled_clusters_ == clusters_ || cluster == 0) return true;
  const auto reached = [&](uint64_t index) {
    return static_cast<unsigned __int128>(index) * (sampled_clusters_ - 1) / (clusters_ - 1);
  };
  return reached(cluster) != reached(cluster - 1);
}

void CheckedLaunch::on_start(engine::Grid& grid) {
  if (sampled_clusters_ < clusters_) grid.must_start = [this](uint64_t cluster) { return samples_cluster(cluster); };
}

void CheckedLaunch::on_pause() {
  if (!findings.on_first) findings.flush();
  // Other work may run now, and release threads that waited in vain when the launch ran alone.
  std::erase_if(in_other_orders, [](const report::Finding& found) { return found.kind == report::Kind::kDeadlock; });
}

void CheckedLaunch::on_end(engine::Outcome outcome) {
  findings.flush();
  if (in_other_orders.empty() || outcome != engine::Outcome::kSuccess || findings.has_errors()) return;
  for (report::Finding& finding : in_other_orders) sink.finding(std::move(finding));
}

}  // namespace wg::check
