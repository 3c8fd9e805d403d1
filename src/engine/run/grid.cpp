#include "engine/run/grid.h"

#include <algorithm>

#include "engine/run/stall_probe.h"
#include "engine/run/worker.h"

namespace wg::engine {
namespace {

constexpr uint64_t kWorkspaceBytes = 8;  // cooperative_groups::details::grid_workspace
constexpr uint64_t kShuffleWindow = 64;

}  // namespace

Grid::Grid(Engine& engine, LaunchSpec launch, std::unique_ptr<LaunchObserver> observer)
    : engine(engine),
      spec(std::move(launch)),
      program(spec.kernel->program()),
      observer(std::move(observer)),
      clusters{spec.grid.x / spec.cluster.x, spec.grid.y / spec.cluster.y, spec.grid.z / spec.cluster.z},
      cluster_count(spec.sampled_clusters != 0 ? spec.sampled_clusters : clusters.volume()),
      capacity(spec.cooperative ? cluster_count : std::max<uint64_t>(spec.resident_blocks / spec.cluster.volume(), 1)),
      warps_per_block(static_cast<uint32_t>((spec.block.volume() + kWarpSize - 1) / kWarpSize)),
      kernel_sites(program.sites_for(program.functions.front(), 0)),
      shared(program.shared),
      thread_ids(warps_per_block) {
  shared.back().size = spec.dynamic_shared;
  shared_bytes = shared.back().offset + shared.back().size;
  Dim3 at{0, 0, 0};
  for (uint32_t thread = 0; thread < spec.block.volume(); ++thread) {
    ThreadIds& ids = thread_ids[thread / kWarpSize];
    ids[0][thread % kWarpSize] = at.x;
    ids[1][thread % kWarpSize] = at.y;
    ids[2][thread % kWarpSize] = at.z;
    if (++at.x < spec.block.x) continue;
    at.x = 0;
    if (++at.y == spec.block.y) at = {0, 0, at.z + 1};
  }
  if (spec.cooperative) {
    workspace = &engine.memory.allocate(memory::Kind::kVariable, kWorkspaceBytes, spec.gpu->ordinal, {});
    workspace->name = "the grid's barrier";
  }
}

Grid::~Grid() {
  if (workspace != nullptr) engine.memory.release(*workspace, {.call = "the end of its launch"});
}

void Grid::fail(Outcome failure) {
  Outcome none = Outcome::kSuccess;
  outcome.compare_exchange_strong(none, failure);
  slice_over = true;
}

void Grid::give_up(std::string message, Site site) {
  Outcome none = Outcome::kSuccess;
  slice_over = true;
  if (!outcome.compare_exchange_strong(none, Outcome::kUnsupported)) return;
  report::Stack stack = stack_of(site);
  std::ranges::move(spec.stack.frames(), std::back_inserter(stack));
  engine.sink.gap({.message = std::move(message), .stack = std::move(stack)});
}

uint64_t Grid::cluster_for(uint64_t turn) const {
  if (cluster_count < clusters.volume() && !program.polls && turn != 0) {
    return static_cast<uint64_t>(static_cast<unsigned __int128>(turn) * (clusters.volume() - 1) / (cluster_count - 1));
  }
  if (engine.seed == 1) return turn;
  // Only clusters that a GPU holds together change places, so that waiting for an earlier one still ends.
  const uint64_t window = std::min(capacity, kShuffleWindow);
  const uint64_t first = turn / window * window;
  const uint64_t size = std::min(window, cluster_count - first);
  const uint64_t shift = engine.seed == 2 ? 0 : mix_bits(engine.seed ^ (first << 20)) % size;
  const uint64_t rotated = (turn - first + shift) % size;
  return first + (engine.seed % 2 == 0 ? size - 1 - rotated : rotated);
}

}  // namespace wg::engine
