#include "engine/simt/grid.h"

#include <algorithm>

namespace wg::engine {
namespace {

constexpr uint64_t kWorkspaceBytes = 8;  // cooperative_groups::details::grid_workspace

}  // namespace

Grid::Grid(memory::AddressSpace& memory, report::Sink& sink, LaunchSpec launch, LaunchObservers observers)
    : memory(memory),
      sink(sink),
      spec(std::move(launch)),
      program(spec.kernel->program()),
      observers(std::move(observers)),
      clusters{spec.grid.x / spec.cluster.x, spec.grid.y / spec.cluster.y, spec.grid.z / spec.cluster.z},
      warps_per_block(static_cast<uint32_t>((spec.block.volume() + kWarpSize - 1) / kWarpSize)),
      kernel_sites(program.sites_for(program.functions.front(), 0)),
      shared(program.shared),
      thread_ids(warps_per_block) {
  shared.back().size += spec.dynamic_shared;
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
    workspace = &memory.allocate(memory::Kind::kVariable, kWorkspaceBytes, spec.gpu->ordinal, {});
    workspace->name = "the grid's barrier";
  }
}

Grid::~Grid() {
  if (workspace != nullptr) memory.release(*workspace, {.call = "the end of its launch"});
}

void Grid::fail(Outcome failure) {
  Outcome none = Outcome::kSuccess;
  outcome.compare_exchange_strong(none, failure);
}

void Grid::give_up(std::string message, Site site) {
  Outcome none = Outcome::kSuccess;
  if (!outcome.compare_exchange_strong(none, Outcome::kUnsupported)) return;
  report::Stack stack = stack_of(site);
  std::ranges::move(spec.stack.frames(), std::back_inserter(stack));
  sink.gap({.message = std::move(message), .stack = std::move(stack)});
}

}  // namespace wg::engine
