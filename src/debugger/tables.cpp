#include "debugger/tables.h"

#include <fmt/format.h>

#include <algorithm>

#include "debugger/time/recording.h"
#include "device/model/devices.h"
#include "engine/simt/worker.h"
#include "support/dim3_text.h"

namespace wg::debugger {
namespace {

using engine::Block;
using engine::Wait;
using engine::Warp;

constexpr size_t kMostRows = 4096;

std::string mark(bool selected) { return selected ? "*" : ""; }

/// "0-3, 7".
std::string ranges_of(uint32_t mask) {
  std::vector<std::string> parts;
  while (mask != 0) {
    const int first = std::countr_zero(mask), last = first + std::countr_one(mask >> first) - 1;
    parts.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
    mask = last == 31 ? 0 : mask >> (last + 1) << (last + 1);
  }
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string state_of(const LiveThread& thread) {
  switch (thread.wait) {
    case Wait::kYielded:
      return "spins";
    case Wait::kCollective:
      return fmt::format("waits for lanes {:#010x}", thread.key);
    case Wait::kAtBarrier:
      return "waits for its warp at a barrier";
    case Wait::kBarrier:
      return fmt::format("waits at barrier {}", thread.key);
    case Wait::kClusterBarrier:
      return "waits at the cluster's barrier";
    default:
      return engine::has_lane(thread.warp->block->spun_warps, thread.warp->index) ? "spins" : "ready";
  }
}

/// The innermost line that is the user's own.
std::string place_of(const Threads& threads, const LiveThread& thread) {
  const std::vector<Level> levels = threads.levels(thread);
  const Position& position = *levels[own_depth(levels) - 1].position;
  return short_place(position.file, static_cast<int>(position.line));
}

class Tables {
 public:
  Tables(const Threads& threads, const Request& request) : threads_(threads), selected_(request.thread) {}

  void add_block(const Block& block) {
    reply.table.push_back({mark(is_selected(block)), position_text(block.position),
                           position_text(block.cluster->position), ranges_of(block.live_warps),
                           ranges_of(block.live_warps & ~block.ready_warps)});
  }

  /// A row for each group of lanes that are at one place.
  void add_warps(Block& block) {
    for (Warp& warp : block.warps) {
      for (LaneMask left = warp.live; left != 0;) {
        const std::optional<LiveThread> first = threads_.live(warp, engine::first_lane(left));
        LaneMask group = engine::lane_bit(engine::first_lane(left));
        for (const unsigned lane : engine::lanes_of(first ? left : 0)) {
          const std::optional<LiveThread> other = threads_.live(warp, lane);
          if (other && other->frame == first->frame && other->next == first->next) group |= engine::lane_bit(lane);
        }
        left &= ~group;
        if (!first) continue;
        const bool selected = is_selected(block) && selected_->warp == static_cast<int>(warp.index) &&
                              engine::has_lane(group, selected_->lane);
        reply.table.push_back({mark(selected), position_text(block.position), std::to_string(warp.index),
                               ranges_of(group), place_of(threads_, *first), state_of(*first)});
      }
    }
  }

  /// A row for each run of threads that are on one line.
  void add_threads(Block& block) {
    uint32_t count = 0;
    for (Warp& warp : block.warps) {
      for (const unsigned lane : engine::lanes_of(warp.launched)) {
        const std::optional<LiveThread> thread = threads_.live(warp, lane);
        const report::Thread name = threads_.name(block.index, warp.index * engine::kWarpSize + lane);
        if (thread && reply.threads.size() < kMostRows) reply.threads.push_back(name);
        const std::string place = thread ? place_of(threads_, *thread) : "",
                          state = thread ? state_of(*thread) : "exited";
        if (count == 0 || reply.table.back()[5] != place || reply.table.back()[6] != state) {
          reply.table.push_back({"", position_text(block.position), position_text(name.thread), "", "", place, state});
          count = 0;
        }
        std::vector<std::string>& row = reply.table.back();
        row[3] = position_text(name.thread);
        row[4] = std::to_string(++count);
        if (is_selected(block) && selected_->thread == name.thread) row[0].assign(1, '*');
      }
    }
  }

  void add_barriers(const Block& block) {
    for (const unsigned id : engine::lanes_of(block.open_barriers)) {
      const engine::Barrier& barrier = block.barriers[id];
      if (barrier.arrived == 0) continue;
      const uint32_t expected =
          barrier.expected != 0 ? barrier.expected : engine::lane_count(block.live_warps) * engine::kWarpSize;
      reply.table.push_back({mark(is_selected(block)), position_text(block.position), std::to_string(id),
                             fmt::format("{} of {}", barrier.arrived, expected), ranges_of(barrier.waiting_warps),
                             ranges_of(block.live_warps & ~barrier.arrived_warps), own_place(barrier.first.site)});
    }
    if (const engine::Cluster& cluster = *block.cluster; block.rank == 0 && cluster.arrived_warps != 0) {
      reply.table.push_back({"", position_text(block.position), "cluster",
                             fmt::format("{} of {} warps", cluster.arrived_warps, cluster.live_warps), "", "", ""});
    }
  }

  Reply reply;

 private:
  bool is_selected(const Block& block) const { return selected_ && selected_->block == block.position; }

  const Threads& threads_;
  const std::optional<report::Thread>& selected_;
};

}  // namespace

Reply device_table(const std::vector<Recording*>& recordings, const Recording* stopped) {
  constexpr int kSmCount = 16, kMajor = 75, kMinor = 76;  // as cudaDeviceAttr numbers them
  Reply reply{.table = {{"", "Device", "Type", "SMs", "Running kernels"}}};
  for (const device::Device& each : device::all_devices()) {
    const auto runs_there = [&](const Recording* recording) {
      return recording != nullptr && recording->surroundings().threads->grid.spec.gpu->ordinal == each.ordinal;
    };
    const auto attribute = [&](int which) { return device::attribute_of_device(which, each.ordinal); };
    reply.table.push_back({mark(runs_there(stopped)), std::to_string(each.ordinal),
                           fmt::format("sm_{}{}", attribute(kMajor), attribute(kMinor)),
                           std::to_string(attribute(kSmCount)),
                           std::to_string(std::ranges::count_if(recordings, runs_there))});
  }
  return reply;
}

Reply kernel_table(const std::vector<Recording*>& recordings, const Recording* stopped) {
  Reply reply{.table = {{"", "Launch", "Device", "Grid", "Block", "Dynamic shared", "Kernel"}}};
  for (const Recording* recording : recordings) {
    const engine::LaunchSpec& spec = recording->surroundings().threads->grid.spec;
    reply.table.push_back({mark(recording == stopped), std::to_string(spec.number), std::to_string(spec.gpu->ordinal),
                           position_text(spec.grid), position_text(spec.block), std::to_string(spec.dynamic_shared),
                           recording->author().name});
  }
  return reply;
}

Reply thread_table(const Threads& threads, const Request& request) {
  Tables tables(threads, request);
  Reply& reply = tables.reply;
  const Verb verb = request.verb;
  using Row = std::vector<std::string>;
  reply.table = {verb == Verb::kBlocks  ? Row{"", "Block", "Cluster", "Live warps", "Waiting warps"}
                 : verb == Verb::kWarps ? Row{"", "Block", "Warp", "Lanes", "Line", "State"}
                 : verb == Verb::kThreads
                     ? Row{"", "Block", "From thread", "To thread", "Count", "Line", "State"}
                     : Row{"", "Block", "Barrier", "Threads arrived", "Waiting warps", "Absent warps", "First at"}};
  const std::vector<Block*> blocks = threads.blocks();
  for (Block* block : blocks) {
    if (reply.table.size() >= kMostRows) {
      reply.lines.emplace_back("The other blocks are left out.");
      break;
    }
    if (verb == Verb::kBlocks) tables.add_block(*block);
    if (verb == Verb::kWarps) tables.add_warps(*block);
    if (verb == Verb::kThreads) tables.add_threads(*block);
    if (verb == Verb::kBarriers) tables.add_barriers(*block);
  }
  if (verb == Verb::kBlocks) {
    const engine::Grid& grid = threads.grid;
    const uint64_t ended = grid.workers.empty() ? 0 : grid.workers[0]->finished_clusters * grid.spec.cluster.volume();
    reply.lines.push_back(fmt::format("Of {} blocks, {} have ended and {} have not started.", grid.spec.grid.volume(),
                                      ended, grid.spec.grid.volume() - ended - blocks.size()));
  }
  return std::move(reply);
}

}  // namespace wg::debugger
